"""Cut what LLM agents cost by improving their workspace. The public functions are in `envopt.api`."""

"""The one free sentence that a layer has to beat."""

ADVICE = (
    "The user pays for every token that you write or print. "
    "Use few, short commands, and print only what you need, never whole files."
)

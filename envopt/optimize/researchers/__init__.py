"""Who proposes the next layer: the compiler, or an agent."""

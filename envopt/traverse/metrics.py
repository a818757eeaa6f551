"""The scores of ARC-AGI-3 and AGI Maze, and EnvTraverse's measure of cost."""

from collections.abc import Sequence

from envopt.core.values import Usage

BEST_LEVEL = 1.15


def rhae(human_actions: Sequence[int], agent_actions: Sequence[int]) -> float:
    """Relative human action efficiency in one game, from 0 to 100.

    `human_actions` has an entry for every level, `agent_actions` for the completed ones. Level n weighs n.
    """
    completed = list(enumerate(zip(human_actions, agent_actions, strict=False), start=1))
    earned = sum(n * min(BEST_LEVEL, (human / agent) ** 2) for n, (human, agent) in completed if agent)
    ceiling = sum(n for n, _ in completed)
    return 100 * min(earned, ceiling) / sum(range(1, len(human_actions) + 1))


def rhae70(solved: bool, actions: int, budget: int) -> float:
    """From 0 to 100, with full marks for solving within 70% of the reference budget."""
    return 100 * min(1.0, (0.7 * budget / actions) ** 2) if solved else 0.0


def cost_tokens(usage: Usage) -> float:
    """Tokens weighted as EnvTraverse does, so that costs can be set beside its tables."""
    return usage.cache_read / 60 + (usage.input + usage.cache_write) / 6 + usage.output

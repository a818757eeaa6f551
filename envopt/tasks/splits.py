"""Train, validation and test, and train's disjoint batches. Seeded, and blind to the order of the file."""

from collections.abc import Iterable, Sequence

from envopt.core.choices import Split
from envopt.core.display import counted
from envopt.core.errors import BadInput
from envopt.core.files import digest_json
from envopt.core.values import Value
from envopt.tasks.files import prompt_key
from envopt.tasks.task import Task

SHARES: dict[Split, float] = {"train": 0.4, "validation": 0.3, "test": 0.3}


class Splits(Value):
    train: tuple[Task, ...]
    validation: tuple[Task, ...]
    test: tuple[Task, ...]


def split_tasks(tasks: Sequence[Task], seed: int = 0) -> Splits:
    """Honour each task's `split`, and deal the other groups to whichever split is furthest below its share.

    Tasks without a group that repeat one prompt count as a group. No split is empty.
    """
    groups = _groups(tasks, seed)
    given = {name: _given_split(group) for name, group in groups.items()}
    chosen = {task.id: split for name, group in groups.items() if (split := given[name]) for task in group}
    sizes = {split: list(chosen.values()).count(split) for split in SHARES}
    # The largest first, so that the small ones can even out the shares.
    for group in sorted((groups[name] for name in groups if not given[name]), key=len, reverse=True):
        split = min(SHARES, key=lambda split: sizes[split] / SHARES[split])
        sizes[split] += len(group)
        chosen.update(dict.fromkeys((task.id for task in group), split))
    if empty := [split for split in SHARES if not sizes[split]]:
        raise BadInput(
            f"too few tasks to split: {counted(len(tasks), 'task')} in {counted(len(groups), 'group')} leave "
            f"none for {' or '.join(empty)}; train, validation and test each need at least one: add tasks"
            + (", or change their `split`" if any(given.values()) else "")
        )
    return Splits(**{split: tuple(task for task in tasks if chosen[task.id] == split) for split in SHARES})


def batches(train: Sequence[Task], count: int, seed: int = 0) -> list[list[Task]]:
    """`count` disjoint batches that together hold every task, and differ in size by at most one."""
    if count > len(train):
        raise BadInput(
            f"too few tasks: {count} steps need a train task each, and there are {len(train)}; "
            "add tasks or lower --steps"
        )
    shuffled = sorted(train, key=lambda task: digest_json([seed, "batch", task.id]))
    return [shuffled[start::count] for start in range(count)]


def _groups(tasks: Iterable[Task], seed: int) -> dict[str, list[Task]]:
    """In an order that only the seed and the groups' names decide."""
    groups: dict[str, list[Task]] = {}
    for task in tasks:
        name = [task.group] if task.group else [task.split, prompt_key(task)]
        groups.setdefault(digest_json([seed, name]), []).append(task)
    return dict(sorted(groups.items()))


def _given_split(group: list[Task]) -> Split | None:
    named = {task.split: task for task in group if task.split}
    if len(named) > 1:
        places = ", ".join(f"{task.id} in {split}" for split, task in named.items())
        raise BadInput(f"the group {group[0].group!r} must stay in one split, but has {places}")
    return next(iter(named), None)

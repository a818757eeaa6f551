import pytest

from envopt.core.errors import BadInput
from envopt.tasks.splits import batches, split_tasks
from envopt.tasks.task import Task


def make(count, start=0, **fields):
    return [Task(id=str(n), prompt=f"Question {n}", **fields) for n in range(start, start + count)]


def places(splits):
    return {task.id: name for name, tasks in splits for task in tasks}


def test_the_seed_decides_and_the_order_of_the_file_does_not():
    tasks = make(50)
    splits = split_tasks(tasks, 1)
    assert [len(part) for _, part in splits] == [20, 15, 15]
    assert places(splits) == places(split_tasks(tasks[::-1], 1)) != places(split_tasks(tasks, 2))


@pytest.mark.parametrize("seed", range(5))
def test_groups_and_repeated_prompts_stay_together(seed):
    twins = [Task(id="a", prompt="Same  one"), Task(id="b", prompt="same one")]
    where = places(split_tasks(make(6, group="g") + make(9, 6) + twins, seed))
    assert len({where[str(n)] for n in range(6)}) == 1
    assert where["a"] == where["b"]


def test_given_splits_are_honoured_and_completed():
    splits = split_tasks(make(5, split="test", group="g") + make(1, 5, group="g") + make(7, 6), 0)
    assert [task.id for task in splits.test] == list("012345")
    assert (len(splits.train), len(splits.validation)) == (4, 3)


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        (make(2), "too few tasks"),
        (make(9, group="g"), "9 tasks in 1 group"),
        (make(9, split="train"), "none for validation or test"),
        (make(1, split="train", group="g") + make(1, 1, split="test", group="g"), "0 in train, 1 in test"),
    ],
)
def test_what_cannot_be_split_is_bad_input(tasks, message):
    with pytest.raises(BadInput, match=message):
        split_tasks(tasks, 0)


def test_batches_are_disjoint_and_even():
    parts = batches(make(11), 3, 0)
    assert [len(part) for part in parts] == [4, 4, 3]
    assert len({task.id for part in parts for task in part}) == 11
    assert batches(make(11), 0, 0) == []
    with pytest.raises(BadInput, match="lower --steps"):
        batches(make(2), 3, 0)

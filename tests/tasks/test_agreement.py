import pytest

from envopt.tasks.agreement import judge_agreement


@pytest.mark.parametrize(
    ("reference", "answer", "agree"),
    [
        ("1200 in 2023", "We billed $1,200.", True),
        ("1200 in 2023", "No data for 2023", False),
        ("5", "-5", False),
        ("The Leeds depot", "Leeds", True),
        ("Leeds", "York", False),
        ("Leeds", "", False),
    ],
)
def test_agreement(reference, answer, agree):
    assert judge_agreement("What about 2023?", reference, answer).passed is agree

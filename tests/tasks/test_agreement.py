import pytest

from envopt.tasks.agreement import judge_agreement


@pytest.mark.parametrize(
    ("reference", "answer", "agree"),
    [
        ("1200 in 2023", "We billed $1,200.", True),
        ("We billed $1,200 in 2023.", "1200", True),
        ("1200 in 2023", "No data for 2023", None),
        ("5", "-5", False),
        ("12 kg", "12 lb", False),
        ("The Leeds depot", "Leeds", True),
        ("Leeds", "York", False),
        ("Leeds", "", False),
        ("Yes, the order is late", "No, the order is not late", False),
        ("Yes, the order is late", "Yes.", True),
        ("The order is late", "The order is not late", None),
        ("Sales rose by 40 after the move.", "Sales fell by 40 after the move.", None),
        ("Sales rose by 40 after the move.", "Sales rose by **40** after the move.", True),
        ("I read 3 files.\nAnswer: 17", "Of 240 rows, few match.\nAnswer: 17.0", True),
    ],
)
def test_agreement(reference, answer, agree):
    verdict = judge_agreement("What did we bill in 2023, at which depot?", reference, answer)
    assert (verdict.passed, verdict.unclear) == (bool(agree), agree is None)

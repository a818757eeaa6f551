"""What a command says when it is done."""

import shlex

from envopt.analysis.statistics import Comparison
from envopt.cli import transfer
from envopt.optimize.results import TransferResult, TransferRow


def transferred(**figures):
    test = Comparison.model_validate(
        {
            "baseline": {"cost": 0.02, "pass_rate": 1},
            "optimized": {"cost": 0.01, "pass_rate": 0.5},
            "cost_unit": "usd",
            "saving": 0.5,
            "interval": (0.4, 0.6),
            "pairs": 20,
            "cheaper": True,
            "proven": True,
        }
        | figures
    )
    row = TransferRow(agent="shell:openai/m", variant="full", layer_hash="a", estimated=False, test=test)
    return transfer.summary(TransferResult(run="/my runs/one", source="/first", spent_usd=1, rows=(row,)))


def test_transfer_says_how_many_answers_may_be_lost():
    assert "A loss of up to 60 points cannot be ruled out" in transferred(pass_interval=(-0.6, 0.1))


def test_transfer_proves_no_saving_for_a_layer_that_loses_answers():
    row = transferred(pass_interval=(-0.7, -0.3)).splitlines()[1]
    assert "loses answers" in row and "yes" not in row


def test_the_commands_after_transfer_can_be_pasted():
    lines = transferred(dropped=1).partition("Next:\n")[2].splitlines()
    assert [shlex.split(line, comments=True)[:3] for line in lines] == [
        ["envopt", "report", "/my runs/one"],
        ["envopt", "resume", "/my runs/one"],
    ]

"""`envopt grade`."""

from typing import Any

import click

from envopt.cli.options import options_of
from envopt.cli.output import json_option, show
from envopt.research.flags import GradeFlags

grading_options = options_of(GradeFlags, "grade_time", "sandbox", "tool", "image", "memory")


@click.command("grade")
@click.argument("problem")
@click.argument("submission")
@click.option("--workspace", metavar="DIR", help="A folder of files that the submission refers to.")
@click.option("--final", is_flag=True, help="Score on the held-out data, where the problem has any.")
@click.option("--gpu", metavar="CARD", help="Grade with this GPU: its number, or a path under /dev.")
@grading_options
@json_option
def command(problem: str, submission: str, as_json: bool, **options: Any) -> None:
    """Score one submission. PROBLEM is a folder, or a bundled problem's name."""
    from envopt import api

    grade = api.grade(problem, submission, **options)
    scored = "Valid" if grade.score is None else f"Valid, score {grade.score}"
    verdict = ": ".join(filter(None, (scored if grade.valid else "Invalid", grade.message)))
    metrics = [f"{name}: {value}" for name, value in grade.metrics.items()]
    show(grade, as_json, "\n".join(filter(None, (verdict, *metrics, grade.detail))))

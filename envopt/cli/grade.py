"""`envopt grade`."""

from typing import Any

import click

from envopt.cli.options import together
from envopt.cli.output import json_option, show

grade_time_option = click.option("--grade-time", metavar="TIME", help="For each grading.  [default: 20m]")

grading_options = together(
    grade_time_option,
    click.option(
        "--sandbox", type=click.Choice(["auto", "bubblewrap", "docker", "copy"]), help="[default: auto]"
    ),
    click.option(
        "--tool", multiple=True, metavar="PATH", help="A virtualenv or program that the evaluator needs."
    ),
    click.option("--image", help="The Docker image for sandboxes."),
    click.option("--memory", type=int, metavar="MB", help="For each sandbox.  [default: 4096]"),
)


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

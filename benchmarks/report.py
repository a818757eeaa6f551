"""`report` on a large made-up run, beside importing the libraries that it draws and tests with."""

import tempfile
from pathlib import Path

import click

from benchmarks.profile import measure


@click.command()
@click.option("--rollouts", default=10_000)
def main(rollouts: int) -> None:
    """Time of `envopt report` in its worst case: every rollout is a test task's, with a transcript."""
    from tests.report.runs import make_run

    with tempfile.TemporaryDirectory() as scratch:
        run, output = make_run(Path(scratch, "run"), tasks=rollouts // 2), Path(scratch, "output")
        importing = measure("-c", "import matplotlib.figure, scipy.stats", output=output)[1]
        seconds, cpu, peak = measure("-m", "envopt", "report", str(run), output=output)
        page = (run / "report" / "report.html").stat().st_size / 1e6
    click.echo(
        f"{rollouts:,} rollouts: {seconds:.1f} s ({cpu:.1f} s of CPU), {peak:.0f} MB, "
        f"a page of {page:.0f} MB; {cpu / importing:.1f} times the CPU of importing matplotlib and scipy"
    )

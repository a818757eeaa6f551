"""`build` on filings against `pdftotext -layout`; its growth with pages; a sample of its tables."""

import json
import random
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import click

from benchmarks.build import ENVOPT, measure
from benchmarks.data import data_option, unpack

PEER = 'for file in "$0"/*.pdf; do pdftotext -q -layout "$file" /dev/null; done'
GROWN_PAGES = 250
STATEMENT = "3M_2018_10K.pdf"


def write_sample(catalog: Path, workspace: Path, out: Path, seed: int) -> None:
    """For each of 50 tables, its rows as text and its pages as pictures. `ids.txt` names them."""
    import pypdfium2

    out.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(catalog)) as db:
        from envopt.compiler.programs.ws.records import item_from_json

        items = [item_from_json(card) for (card,) in db.execute("SELECT card FROM _cards")]
        tables = sorted((item for item in items if item.name), key=lambda item: item.name)
        sample = random.Random(seed).sample(tables, 50)
        for item in sample:
            rows = [[column.header for column in item.columns], *db.execute(f'SELECT * FROM "{item.name}"')]
            (out / f"{item.name}.txt").write_text("\n".join([item.title, *map(json.dumps, rows)]))
            first, _, last = item.location.split()[1].partition("-")
            with pypdfium2.PdfDocument(workspace / item.sources[0]) as document:
                for page in range(int(first), int(last or first) + 1):
                    document[page - 1].render(2).to_pil().save(out / f"{item.name}.{page}.png")
    (out / "ids.txt").write_text("".join(f"{item.name}\n" for item in sample))
    click.echo(f"wrote 50 of {len(tables)} tables to {out}")


def time_growth(workspace: Path, scratch: Path) -> None:
    import pypdfium2

    times = []
    for copies in (1, 10):
        folder = scratch / f"pages-{copies}"
        folder.mkdir()
        with pypdfium2.PdfDocument(workspace / STATEMENT) as source, pypdfium2.PdfDocument.new() as grown:
            for _ in range(copies):
                grown.import_pages(source, [page % len(source) for page in range(GROWN_PAGES)])
            grown.save(folder / "report.pdf")
        times.append(measure(*ENVOPT, "build", folder, "--out", scratch / f"layer-{copies}"))
        click.echo(f"one PDF of {copies * GROWN_PAGES:,} pages: {times[-1]}")
    once, grown = times
    click.echo(
        f"10x the pages: {grown.seconds / once.seconds:.1f}x the time, "
        f"{grown.cpu_seconds / once.cpu_seconds:.1f}x the CPU; the aim is at most 12"
    )


@click.command(help=__doc__)
@data_option
@click.option(
    "--sample", type=click.Path(path_type=Path), help="Write the sample here, and time nothing else."
)
@click.option("--seed", default=1, show_default=True)
def main(data: Path, sample: Path | None, seed: int) -> None:
    workspace = unpack(data, "filings")
    with tempfile.TemporaryDirectory() as scratch:
        ours = measure(*ENVOPT, "build", workspace, "--out", Path(scratch, "layer"), "--recipe", "lean")
        click.echo(f"build: {ours}")
        if sample:
            write_sample(Path(scratch, "layer/.envopt/catalog.db"), workspace, sample, seed)
            return
        theirs = measure("sh", "-c", PEER, workspace)
        click.echo(
            f"pdftotext -layout, file after file: {theirs}; build takes {ours.seconds / theirs.seconds:.2f} "
            f"of its time and {ours.cpu_seconds / theirs.cpu_seconds:.2f} of its CPU; the aim is at most 2"
        )
        time_growth(workspace, Path(scratch))

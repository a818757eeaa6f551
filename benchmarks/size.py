"""How `build` grows with the rows of one CSV file and with the number of tables, and a very large file."""

import random
import sqlite3
import string
import tempfile
from collections.abc import Callable
from contextlib import closing
from itertools import islice, product
from pathlib import Path

import click

from benchmarks.build import ENVOPT, Measured, measure

TOWNS = ("Leeds", "Porto", "Graz", "Turku", "Ghent", "Brno", "Lyon", "Cork")
REMARKS = (
    "",
    "left with a neighbour",
    '"late, and damp"',
    "signed for at the front desk",
    "paid on delivery",
)


def write_orders(folder: Path, megabytes: int) -> None:
    """Eight columns and about 85 bytes a row. Three of the columns hardly ever repeat a value."""
    chance, number = random.Random(0), 0
    with (folder / "orders.csv").open("w") as file:
        file.write("order_id,reference,day,customer,town,quantity,amount,remark\n")
        while file.tell() < megabytes * 10**6:
            numbers = range(number, number := number + 10_000)
            file.writelines(
                f"{at},R{(bits := chance.getrandbits(44)):011X},{2015 + bits % 10}-{1 + bits % 12:02}-"
                f"{1 + bits % 27:02},customer {bits % 49_999},{TOWNS[at % 8]},{bits % 41},"
                f"{bits % 9_999_991 / 100},{REMARKS[at % 5]}\n"
                for at in numbers
            )


def write_tables(folder: Path, count: int) -> None:
    """Each has the same ids, and a column of its own, so that none is merged."""
    for name in map("".join, islice(product(string.ascii_lowercase, repeat=3), count)):
        rows = "".join(f"{at},C-{at:05},{at % 7},{at * 3}\n" for at in range(1, 31))
        (folder / f"list_{name}x.csv").write_text(f"id,code,group_id,{name}_value\n{rows}")


def built(write: Callable[[Path, int], None], size: int) -> Measured:
    with tempfile.TemporaryDirectory() as scratch:
        (workspace := Path(scratch, "workspace")).mkdir()
        write(workspace, size)
        measured = measure(*ENVOPT, "build", workspace, "--out", Path(scratch, "layer"))
        with closing(sqlite3.connect(Path(scratch, "layer/.envopt/catalog.db"))) as db:
            if problems := db.execute("SELECT path, problem FROM _files WHERE problem != ''").fetchall():
                raise click.ClickException(f"not read: {problems[0]}")
        return measured


@click.command(help=__doc__)
@click.option("--megabytes", default=2000, show_default=True, help="Of the very large file; 0 skips it.")
@click.option("--growth/--no-growth", default=True, help="Time ten times the rows, and ten times the tables.")
def main(megabytes: int, growth: bool) -> None:
    for what, write, size in (("tables", write_tables, 300), ("MB of rows", write_orders, 10)) * growth:
        small, large = built(write, size), built(write, 10 * size)
        click.echo(f"{size} {what}: {small}\n{10 * size} {what}: {large}")
        longer, harder = large.seconds / small.seconds, large.cpu_seconds / small.cpu_seconds
        click.echo(f"{longer:.1f}x the time, {harder:.1f}x the CPU")
    if megabytes:
        click.echo(f"{megabytes} MB of rows: {built(write_orders, megabytes)}")

"""Build the models in an SQLite database in memory, and print the rows of a query."""

import csv
import re
import sqlite3
import sys
from pathlib import Path

ROOT = Path(__file__).parent


def build():
    db = sqlite3.connect(":memory:")
    for path in [*ROOT.glob("raw/*.csv"), *ROOT.glob("seeds/*.csv")]:
        header, *rows = csv.reader(path.read_text().splitlines())
        db.execute(f"CREATE TABLE {path.stem} ({', '.join(f'{name} NUMERIC' for name in header)})")
        db.executemany(f"INSERT INTO {path.stem} VALUES ({', '.join('?' * len(header))})", rows)
    for path in ROOT.glob("models/**/*.sql"):
        sql = re.sub(r"\{\{ (?:ref|source)\((?:'\w+', )?'(\w+)'\) \}\}", r"\1", path.read_text())
        db.execute(f"CREATE VIEW {path.stem} AS {sql}")
    return db


if __name__ == "__main__":
    for row in build().execute(sys.argv[1]):
        print(*row, sep=",")

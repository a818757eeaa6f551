"""Makes ../workspace and ../tasks.jsonl: the shared drive of Ternhill, a bicycle wholesaler.

The company, its people and its partners are fictional. Each answer is computed from the values that
were saved, or restates one. Run `python generate.py [FOLDER]`.
"""

import json
import shutil
import sys
from pathlib import Path

import office
import trade
from drive import Drive

SEED = 1

README = """# Ternhill Cycle Supply: shared drive

We sell bicycles, parts and accessories to dealers, from sites in Leeds, Bristol and Glasgow.
Each team keeps its own folder. The financial year is the calendar year.
"""


def generate(folder: Path) -> None:
    shutil.rmtree(folder / "workspace", ignore_errors=True)
    drive = Drive(folder / "workspace", SEED)
    drive.text("README.md", README)

    people, directory = office.staff(drive)
    rules = office.handbook(drive)
    office.leave(drive, people, directory, rules)
    office.expenses(drive, people, directory, rules)
    office.budget(drive)
    office.supplier_invoices(drive)
    office.meetings(drive, people)

    products, prices, fulfilled = trade.order_book(drive)
    trade.stock(drive, products, prices)
    trade.deliveries(drive, fulfilled)
    trade.support(drive, people, products)
    trade.mailbox(drive)
    trade.lease(drive)

    lines = [json.dumps(task, ensure_ascii=False) + "\n" for task in drive.tasks]
    (folder / "tasks.jsonl").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    generate(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parent.parent)

import json
import subprocess
import sys

import pytest

from envopt.compiler.build import build

SHOP = {
    "shop/README.md": "# Bakery\n\nWhat the counter sold. Refunds are not netted.\n\n"
    "Header | Meaning\n---|---\n`qty` | Loaves handed over\n`amt` | Takings in euros\n"
    "`kind` | Sort of bread\n",
    "shop/sales-2023.csv": "buyer,kind,qty,amt\nB-101,rye,2,6.5\nB-102,spelt,1,4\nB-103,rye,5,15\n",
    "shop/sales-2024.csv": "buyer,kind,qty,amt\nB-101,rye,3,9.5\nB-104,spelt; dark,1,4\nB-105,rye,1,3\n",
    "shop/buyers.csv": "code,name,town\n"
    + "".join(
        f"B-10{at},{name},Leeds\n"
        for at, name in enumerate(["Ada Obi", "Bo Lind", "Cy Roy", "Di Wu", "Ed Fox", "Flo Day"])
    ),
    "staff/handbook.md": "# Handbook\n\n## Parking\n\nBicycles go behind the oven room.\n\n## Overtime\n\n"
    "Night shifts earn 40% extra.\n\n## Other\n\n"
    + "".join(f"Rule {at} is about aprons.\n\n" for at in range(400)),
    "poll/answers.csv": "id,Q1,Q2_1,Q2_2\n1,1,2,1\n2,2,1,1\n",
    "poll/codebook.txt": "1. Do you own a bicycle?\n1. Yes\n2. No\n2. How fond are you of each?\n"
    "1. Marmalade\n2. Honey\n",
    "logs/readings.csv": "at,level\n" + "".join(f"{at},{at * 2}\n" for at in range(300)),
}


class Workspace:
    """A folder with its compiled layer laid over it."""

    def __init__(self, folder, files, recipe="full"):
        self.root = folder / "work space"
        self.root.mkdir()
        self.write(files)
        self.built = build(self.root, folder / "layer", recipe=recipe)
        (folder / "layer/.envopt").rename(self.root / ".envopt")

    def write(self, files):
        for path, data in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_bytes(data.encode() if isinstance(data, str) else data)

    def run(self, *arguments, stdin=""):
        """With no site packages, and from another folder."""
        command = [sys.executable, "-S", self.root / ".envopt/ws", *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=self.root.parent)

    def text(self, *arguments, stdin=""):
        done = self.run(*arguments, stdin=stdin)
        assert not done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Not to be changed."""
    return Workspace(tmp_path_factory.mktemp("shop"), SHOP)


@pytest.fixture
def compiled(tmp_path):
    return lambda files=SHOP, recipe="full": Workspace(tmp_path, files, recipe)

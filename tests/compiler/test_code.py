import os
import shutil
import sys

import pytest

from envopt import api
from envopt.compiler.code.symbols import GRAMMARS, find_symbols
from envopt.compiler.guide import GUIDE
from envopt.compiler.programs.ws.code.runners import commands
from envopt.compiler.programs.ws.freshness import CODE_SUFFIXES
from envopt.compiler.programs.ws.words import tokens
from envopt.compiler.settings import Settings, write_settings
from envopt.workspace.layer import read_config, write_config
from tests.repositories import BAD, GOOD, PRICES, SHOP

SOURCES = {
    "a.py": (
        "import os\nLIMIT = 3\n\n@kept\nclass Cart:\n    def add(self):\n"
        "        def inner(): pass\n\nasync def pay(): ...\n"
    ),
    "a.go": (
        "package a\n\nconst LIMIT = 3\n\n// Doc.\n"
        "type Cart struct{}\n\nfunc (c *Cart) add() {}\nfunc pay() {}\n"
    ),
    "a.js": (
        "import x from 'x'\nconst LIMIT = 3\n\n/** Doc. */\nexport class Cart {\n"
        "  add() { const inner = () => 1 }\n}\n\nexports.pay = async () => 1\n"
    ),
    "a.ts": (
        "import x from 'x'\nexport const LIMIT: number = 3\n\nabstract class Cart<T> {\n"
        "  add = (t: T): void => {}\n}\n\n\nexport const pay = <T,>(t: T) => t\n"
    ),
    "a.tsx": "\nconst LIMIT = 3\n\nclass Cart {\n  add() {}\n}\n\n\nfunction pay() { return <b/> }\n",
    "a.rs": (
        "use std::fmt;\nconst LIMIT: u8 = 3;\n\nimpl<T> Show for Cart<T> {\n"
        "    pub fn add(&self) {}\n}\n\n\nfn pay() {}\n"
    ),
}


@pytest.mark.parametrize("path", SOURCES)
def test_symbols_in_each_language(path):
    found = find_symbols(path, SOURCES[path])
    assert [symbol.title for symbol in found] == ["LIMIT", "Cart", "Cart.add", "pay"]
    assert (found[-1].first, found[-1].last) == (9, 9)


def test_symbols_of_java_and_of_a_broken_file():
    java = (
        "package a;\nclass Cart {\n  /** Doc. */\n  Cart() {}\n"
        "  enum Kind { A; int size() { return 1; } }\n}\n"
    )
    found = find_symbols("A.java", java)
    assert [symbol.title for symbol in found] == ["Cart", "Cart.Cart", "Cart.Kind", "Kind.size"]
    assert (found[1].first, found[1].doc_last) == (3, 3)
    assert "whole" in [symbol.name for symbol in find_symbols("a.py", "def whole(): pass\ndef cut(a,\n")]
    assert set(CODE_SUFFIXES) == set(GRAMMARS)


def test_a_report_leads_to_the_code_within_the_cap(compiled):
    shop = compiled(SHOP)
    report = "A discount of ten percent makes things dearer."
    for verb in ("locate", "find"):
        assert shop.json(verb, report)["results"][0]["source"] == "shop/prices.py"
    assert f"## shop/prices.py:4-5\ndef discounted(amount, percent):\n{GOOD}" in shop.text(
        "brief", stdin=report
    )
    trace = 'File "/srv/app/shop/labels.py", line 2, in x\nTypeError'
    assert shop.json("locate", trace)["results"][0]["symbols"] == [{"name": "label", "lines": [1, 2]}]
    assert shop.text("locate", '"zebra" OR (') == "No code matches these words.\n"
    for cap in (0, 60, 150):
        write_settings(shop.root, Settings(brief_tokens=cap))
        assert tokens(shop.text("brief", report).strip()) <= cap


def test_code_is_shown_as_it_is_after_an_edit(compiled):
    shop = compiled(SHOP)
    shop.write({"shop/prices.py": "import math\n\n" + PRICES.replace(GOOD, f"    # Note.\n{BAD}")})
    assert shop.text("symbols", "discounted").endswith(
        f":6-8\ndef discounted(amount, percent):\n    # Note.\n{BAD}"
    )
    warning, outline = shop.text("symbols", "shop/prices.py").split("\n", 1)
    assert warning.startswith("STALE") and outline == "## shop/prices.py\n6-8 discounted\n11-12 doubled\n"
    assert outline in shop.text("symbols")
    shop.write({"coupons/expiry.py": "def expire(): pass\n", "out/notes.txt": "x"})
    assert shop.json("locate", "expiry")["stale"] == {"coupons": "new", "shop/prices.py": "edited"}
    assert "STALE" not in shop.text("symbols", "discounted")
    assert shop.run("symbols", "absent").returncode == 2


def test_running_no_test_is_no_pass(compiled, tmp_path, monkeypatch):
    (tmp_path / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    (tmp_path / "python3").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    done = compiled(SHOP).run("test", "--all")
    assert done.returncode == 2 and "Is pytest installed" in done.stdout


def test_only_the_tests_that_a_change_reaches_are_run(compiled, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)  # A python3 with pytest.
    shop = compiled(SHOP)
    assert shop.json("test") == {"changed": [], "tests": [], "passed": None, "stale": {}}
    shop.write({"shop/prices.py": PRICES.replace("2 * amount", "amount + amount")})
    assert "No test reaches shop/prices.py" in shop.text("test")
    shop.write({"shop/prices.py": PRICES.replace(GOOD, "    return 0\n")})
    done = shop.run("test")
    assert done.returncode == 2 and len(done.stdout.splitlines()) <= 12
    assert "test_basket.py" in done.stdout and done.stdout.endswith("FAIL: 1 of 2 test files run\n")
    shop.write({"shop/prices.py": PRICES, "tests/test_new.py": "def test_new(): pass\n"})
    assert shop.json("test")["tests"] == ["tests/test_new.py"] and shop.json("test", "--all")["passed"]


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_a_failure_under_node_is_told(compiled):
    test = "require('node:test')('halves', () => require('assert').equal(require('./m').half(4), 2))\n"
    project = compiled({"package.json": "{}", "m.js": "exports.half = n => n / 2\n", "m.test.js": test})
    assert "PASS: 1 of 1" in project.text("test", "--all")
    project.write({"m.js": "exports.half = n => n / 4\n"})
    said = project.text("test")
    assert "halves" in said and "FAIL" in said and len(said.splitlines()) <= 32


def test_each_project_of_a_monorepo_gets_its_own_runner(tmp_path):
    files = {"go/go.mod": "", "rs/Cargo.toml": "", "j/pom.xml": "", "web/package.json": '{"x": "vitest"}'}
    for path, text in files.items():
        (tmp_path / path).parent.mkdir()
        (tmp_path / path).write_text(text)
    tests = ["go/a/b_test.go", "rs/tests/c.rs", "j/src/test/DTest.java", "web/e f.test.ts"]
    assert commands(str(tmp_path), tests) == [
        "cd ./go && go test ./a",
        "cd ./rs && cargo test -q --test c",
        "cd ./j && mvn -B test -Dtest=DTest",
        "cd ./web && npx --no vitest run 'e f.test.ts'",
    ]


def test_a_few_scripts_among_data_are_no_repository(compiled):
    data = compiled({f"t{n}.csv": f"a,b{n}\n1,2\n" for n in range(5)} | {"clean.py": "def clean(): pass\n"})
    assert (data.root / ".envopt/guide.md").read_text() == GUIDE
    assert not (data.root / ".envopt/code.db").exists() and data.run("locate", "clean").returncode == 2


def test_a_repository_with_data_answers_about_both(compiled):
    shop = compiled(SHOP | {"data/visitors.csv": "town,visitors\nLeeds,4\nYork,7\n"})
    assert "ws test" in (guide := (shop.root / ".envopt/guide.md").read_text()) and "ws sql" in guide
    assert shop.json("find", "visitors from York")["results"][0]["source"] == "data/visitors.csv"
    assert "def discounted" in shop.text("brief", "The discount is wrong")


def test_a_refresh_gives_the_map_of_a_new_build(compiled, tmp_path):
    shop = compiled(SHOP)
    shop.write({"shop/prices.py": PRICES.replace(GOOD, BAD)})
    api.refresh(shop.root)
    api.build(shop.root, tmp_path / "anew")
    assert (shop.root / ".envopt/code.db").read_bytes() == (tmp_path / "anew/.envopt/code.db").read_bytes()


def test_a_change_reaches_tests_through_the_names_that_imports_give(compiled):
    files = {
        "cart/money.py": "class Basket:\n    rate = 1\n",
        "cart/__init__.py": "from .money import Basket as Trolley\n",
        "tests/test_till.py": "from cart import Trolley\n",
        "web/join.js": "module.exports = function (a) { return a + 1 }\n",
        "web/page.js": "const glue = require('./join')\nexports.render = a => glue(a)\n",
        "web/out.test.js": "require('./page').render(1)\n",
        "tests/test_other.py": "import os\n",
    }
    project = compiled(files)
    config = read_config(project.root)
    write_config(project.root, config.model_copy(update={"settings": {"test_command": "true"}}))
    project.write({path: files[path].replace("1", "2") for path in ("cart/money.py", "web/join.js")})
    assert project.json("test")["tests"] == ["tests/test_till.py", "web/out.test.js"]

import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from envopt import api
from envopt.compiler.code.index import FIELDS
from envopt.compiler.code.symbols import GRAMMARS, find_symbols
from envopt.compiler.guide import GUIDE
from envopt.compiler.programs.ws.code.runners import commands
from envopt.compiler.programs.ws.freshness import CODE_SUFFIXES
from envopt.compiler.programs.ws.words import tokens
from envopt.compiler.settings import Settings, write_settings
from envopt.core.workers import Workers
from envopt.workspace.layer import read_config, write_config
from tests.repositories import BAD, GOOD, PRICES, SHOP, commit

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
    "a.cpp": (
        "#include <x>\n#define LIMIT 3\n\nstruct Cart { int &add(); };\ntemplate <class T>\n"
        "int &Cart<T>::add() { return n; }\n\n\nstatic char *pay(int a) { return 0; }\n"
    ),
    "a.rb": "require 'x'\nLIMIT = 3\n\nclass Shop::Cart\n  def self.add; end\nend\n\n\ndef pay; end\n",
    "a.php": "<?php\nconst LIMIT = 3;\n\nclass Cart {\n  function add() {}\n}\n\n\nfunction pay() {}\n",
    "a.kt": "import x.y\nconst val LIMIT = 3\n\nclass Cart {\n  fun add() {}\n}\n\n\nfun pay() = 1\n",
    "a.swift": "import X\nlet LIMIT = 3\n\nextension Cart {\n  func add() {}\n}\n\n\nfunc pay() {}\n",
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
    for path, text, titles in [
        ("a.c", "typedef struct { int n; } Cart;\nint (*pay(void))(int) {}\n", ["Cart", "pay"]),
        ("A.cs", "namespace N;\nclass Cart { int N { get; } void Add() {} }", ["Cart", "Cart.N", "Cart.Add"]),
    ]:
        assert [symbol.title for symbol in find_symbols(path, text)] == titles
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


def test_the_default_brief_quotes_code_only_where_the_report_spells_it_out(compiled):
    shop = compiled(SHOP, recipe=None)
    example = "```\nprint(label('a'), doubled(2), label('b'))\n```"
    brief = shop.text("brief", stdin=f"discounted() is too high\n{example}")
    assert brief.index(GOOD) < brief.index("name.title()")
    brief = shop.text("brief", stdin="A discount of ten percent makes things dearer.")
    assert brief.startswith("Likely places:\nshop/prices.py:4 discounted\n") and GOOD not in brief


def test_a_named_test_leads_to_its_code_and_a_lead_in_is_no_title(compiled):
    tools = {"tools/check.py": "def make_this_pass(tests, test_words, py): pass\n"}
    shop = compiled(SHOP | tools, recipe=None)
    for test, source in (("words", "labels"), ("basket", "basket")):
        found = shop.json("locate", f"Make this pass:\n\ntests/test_{test}.py")
        assert [result["source"] for result in found["results"]] == [f"shop/{source}.py"]


def test_a_report_of_several_faults_gets_each_short_function_that_it_names(compiled):
    report = "Three faults\n`doubled` adds, `label` shouts, and `total` drops items."
    brief = compiled(SHOP, recipe=None).text("brief", stdin=report)
    assert all(f"def {name}(" in brief for name in ("doubled", "label", "total"))


def test_code_is_shown_as_it_is_after_an_edit(compiled):
    shop = compiled(SHOP)
    shop.write({"shop/prices.py": "import math\n\n" + PRICES.replace(GOOD, f"    # Note.\n{BAD}")})
    assert shop.text("symbols", "prices.discounted") == (
        f"## shop/prices.py:6-8\ndef discounted(amount, percent):\n    # Note.\n{BAD}"
        "## Uses of the name discounted\nshop/basket.py:5 total: return prices.discounted(sum(items), 0)\n"
    )
    outline = shop.text("symbols", "shop/prices.py")
    assert outline == "## shop/prices.py\n6-8 discounted\n11-12 doubled\n" and outline in shop.text("symbols")
    shop.write({"coupons/expiry.py": "def expire(): pass\n", "out/notes.txt": "x"})
    assert shop.json("locate", "expiry")["stale"] == {"coupons": "new", "shop/prices.py": "edited"}
    assert shop.text("symbols", "expire") == "## coupons/expiry.py:1-1\ndef expire(): pass\n"
    for names in (["absent"], ["Nonexistent.discounted"], ["doubled", "absent"]):
        assert shop.run("symbols", *names).returncode == 2


CLASSES = {
    "a.py": "class {}:\n    def invoke(self):\n        return {}\n\n\n",
    "a.js": "class {} {{\n  invoke() {{\n    return {}\n  }}\n}}\n",
}


@pytest.mark.parametrize("path", CLASSES)
def test_a_class_that_another_branch_lacks_is_not_mistaken_for_its_neighbour(compiled, path):
    command, multi, group = (CLASSES[path].format(*one) for one in [("One", 1), ("Multi", 2), ("Group", 3)])
    project = compiled({path: command + multi + group}, "code")
    for other_branch in (command + group, command + CLASSES[path].format("Many", 2) + group):
        project.write({path: other_branch})
        done = project.run("symbols", "Multi.invoke")
        assert done.returncode == 2 and "return" not in done.stdout and "One.invoke" in done.stdout
        assert ("STALE" in done.stdout) == (path == "a.js")
        assert "return 3" in project.text("symbols", "Group.invoke")


def run_tests_with(project, command):
    config = read_config(project.root)
    write_config(project.root, config.model_copy(update={"settings": {"test_command": command}}))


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
    shop.write({"shop/prices.py": f"import math\n{PRICES}\n\ndef unused():\n    return math.pi\n"})
    assert shop.run("test").returncode == 2 and shop.json("test")["tests"] == []
    shop.write({"shop/prices.py": PRICES.replace(GOOD, "    return 0\n")})
    done = shop.run("test")
    assert done.returncode == 2 and len(done.stdout.splitlines()) <= 12
    assert "test_basket.py" in done.stdout and done.stdout.endswith("FAIL: 1 of 2 test files run\n")
    shop.write({"shop/prices.py": PRICES, "tests/test_new.py": "def test_new(): pass\n"})
    assert shop.json("test")["tests"] == ["tests/test_new.py"] and shop.json("test", "--all")["passed"]


@pytest.mark.parametrize("seconds, run", [(1, 12), (600, 21)])
def test_the_nearest_tests_run_first_and_those_left_for_lack_of_time_are_counted(compiled, seconds, run):
    far = {f"tests/test_far_{n}.py": "from till import ring\n" for n in range(20)}
    code = {"money.py": "def rate(): return 1\n", "till.py": "def ring(): return rate()\n"}
    project = compiled({"setup.py": "", "tests/test_near.py": "from money import rate\n"} | far | code)
    run_tests_with(project, "sleep 1; true {files}")
    project.write({"money.py": "def rate(): return 2\n"})
    found, said = (read("test", "--seconds", str(seconds)) for read in (project.json, project.text))
    assert "tests/test_near.py" in found["tests"] and len(found["tests"]) == run
    assert len(found.get("not_run", ())) == 21 - run and ("time ran out before 9" in said) == (run == 12)
    assert len(project.json("test")["tests"]) == 21


@pytest.mark.parametrize(
    "name, setting",
    [
        (
            "pyproject.toml",
            '[tool.pytest.ini_options]\ntestpaths = [\n  "docs",\n  "./tests/",\n]\nx = "demo"\n',
        ),
        ("setup.cfg", "[tool:pytest]\ntestpaths =\n    docs\n    te*\nx = demo\n"),
    ],
)
def test_files_outside_pytests_testpaths_are_not_run(compiled, name, setting):
    uses = dict.fromkeys(
        ("tests/test_a.py", "demo/test_b.py", "plugin/test_c.py"), "from money import rate\n"
    )
    project = compiled({name: setting, "plugin/setup.py": "", "money.py": "def rate(): return 1\n"} | uses)
    run_tests_with(project, "true")
    project.write({"money.py": "def rate(): return 2\n"})
    assert project.json("test")["tests"] == ["plugin/test_c.py", "tests/test_a.py"]


def test_a_named_file_of_tests_is_run_alone(compiled):
    twins = dict.fromkeys(("tests/test_a.py", "tests/test_b.py"), "def make(): pass\ndef test_it(): make()\n")
    project = compiled({"setup.py": ""} | twins)
    run_tests_with(project, "true")
    assert project.json("test", str(project.root / "tests/test_a.py"))["tests"] == ["tests/test_a.py"]


def test_an_edit_is_tested_after_it_is_committed_and_mapped(compiled, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    shop = compiled(SHOP, "code")
    commit(shop.root, "Start", {".gitignore": ".envopt\n"})
    commit(shop.root, "Break", {"shop/prices.py": PRICES.replace(GOOD, "    return 0\n")})
    api.refresh(shop.root)
    done = shop.run("test")
    assert done.returncode == 2 and done.stdout.endswith("FAIL: 1 of 2 test files run\n")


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
    for path, text in (files | {"n/N.csproj": ""}).items():
        (tmp_path / path).parent.mkdir()
        (tmp_path / path).write_text(text)
    tests = ["go/a/b_test.go", "rs/tests/c.rs", "j/src/test/DTest.java", "web/e f.test.ts"]
    tests += ["n/x/GTests.cs", "spec/h_spec.rb", "tests/i_test.cc"]
    assert commands(str(tmp_path), tests) == [
        "cd ./go && go test ./a",
        "cd ./rs && cargo test -q --test c",
        "cd ./j && mvn -B test -Dtest=DTest",
        "cd ./web && npx --no vitest run 'e f.test.ts'",
        "cd ./n && dotnet test --nologo --filter GTests",
        "rspec spec/h_spec.rb",
        "make -s test",
    ]


def test_a_few_scripts_among_data_are_no_repository(compiled):
    data = compiled({f"t{n}.csv": f"a,b{n}\n1,2\n" for n in range(5)} | {"clean.py": "def clean(): pass\n"})
    assert (data.root / ".envopt/guide.md").read_text() == GUIDE
    assert not (data.root / ".envopt/code.db").exists() and data.run("locate", "clean").returncode == 2


def test_a_task_that_names_a_file_of_code_is_not_taken_for_a_question_on_data(compiled):
    shop = compiled(SHOP | {"data/discounts.csv": "region,discount\nNorth,10\nSouth,20\n"}, recipe="code")
    task = "The discount of the North region is wrong"
    assert "discounts.csv" in shop.text("brief", task)
    assert "shop/prices.py" in shop.text("brief", f"{task}: see tests/test_basket.py.")


def test_a_repository_with_data_answers_about_both(compiled):
    shop = compiled(SHOP | {"data/visitors.csv": "town,visitors\nLeeds,4\nYork,7\n"})
    assert "ws test" in (guide := (shop.root / ".envopt/guide.md").read_text()) and "ws sql" in guide
    assert shop.json("find", "visitors from York")["results"][0]["source"] == "data/visitors.csv"
    assert "def discounted" in shop.text("brief", "The discount is wrong")


def contents(index):
    """Not its bytes: the numbers of the search tables' segments count the updates."""
    with closing(sqlite3.connect(index)) as db:
        tables = ("files", "parts", "masked", "words_docsize", "file_words_docsize")
        rows = [row for table in tables for row in db.execute(f"SELECT * FROM {table}")]
        for table in FIELDS:
            db.execute(f"CREATE VIRTUAL TABLE temp.v{table} USING fts5vocab(main, {table}, instance)")
            rows += db.execute(f"SELECT * FROM v{table}")
        return rows


def test_a_refresh_parses_only_what_changed_and_gives_the_map_of_a_new_build(compiled, tmp_path, monkeypatch):
    large = SHOP | {f"docs/{n}.txt": "Words." for n in range(200)} | {"key.py": "password = 'quietotter'\n"}
    shop, jobs, call = compiled(large, "code"), [], Workers.call
    assert (shop.built.files, shop.built.documents, shop.built.secrets) == (7, 0, ("key.py",))
    shop.write({"shop/prices.py": PRICES.replace("doubled", "twice"), "shop/tax.py": "RATE = 1\n"})
    (shop.root / "shop/labels.py").unlink()
    monkeypatch.setattr(Workers, "call", lambda *given: jobs.append(given[2][1]) or call(*given))
    api.refresh(shop.root)
    assert sorted(jobs) == ["shop/prices.py", "shop/tax.py"] and not api.refresh(shop.root, check=True).stale
    api.build(shop.root, tmp_path / "anew")
    assert contents(shop.root / ".envopt/code.db") == contents(tmp_path / "anew/.envopt/code.db")
    assert b"doubl" not in (shop.root / ".envopt/code.db").read_bytes()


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
    run_tests_with(project, "true")
    project.write({path: files[path].replace("1", "2") for path in ("cart/money.py", "web/join.js")})
    assert project.json("test")["tests"] == ["tests/test_till.py", "web/out.test.js"]

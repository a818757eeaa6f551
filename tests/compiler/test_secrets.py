"""The keys here are made up, and put together as the tests run."""

import io
import json
import random
import string
import zipfile

import openpyxl
import pytest

from envopt import api
from envopt.cli.build import describe_coverage
from envopt.core.secrets import mask

_random = random.Random(1)


def made(length, letters=string.ascii_letters + string.digits):
    return "".join(_random.choices(letters, k=length))


HEX = "0123456789abcdef"
KEYS = [
    "sk_live_" + made(24),
    "rk_live_" + made(40),
    "sk-proj-" + made(48),
    f"sk-ant-api03-{made(93)}AA",
    "AKIA" + made(16, string.ascii_uppercase + "234567"),
    "ghp_" + made(36),
    "glpat-" + made(20),
    f"xoxb-{made(12, string.digits)}-{made(12, string.digits)}-{made(24)}",
    "AIza" + made(35),
    f"SG.{made(22)}.{made(43)}",
    "hf_" + made(34, string.ascii_letters),
    "npm_" + made(36),
    "shpat_" + made(32, HEX),
    "dop_v1_" + made(64, HEX),
    f"eyJ{made(20)}.eyJ{made(40)}.{made(43)}",
    f"https://hooks.slack.com/services/T{made(9).upper()}/B{made(9).upper()}/{made(24)}",
]


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:5])
def test_a_key_is_masked_wherever_it_stands(key):
    assert mask(f"Use {key}, then pay.") == "Use [secret], then pay."
    assert mask(f"Use {key}.\n({key})") == "Use [secret].\n([secret])"


@pytest.mark.parametrize(
    "line",
    [
        "password: sunshine",
        "DB_PASSWORD=sunshine",
        "SMTP_PASS=sunshine",
        "**Password:** sunshine",
        '{"password": "sunshine", "user": "ada"}',
        "Server=db;Pwd=sunshine;Port=5",
        "<password>sunshine</password>",
        "postgres://ada:sunshine@db/shop",
        "The wifi password is 'sunshine'.",
        "name,password,fee\nAda,sunshine,30",
        "| Name | Password |\n|---|---|\n| Ada | sunshine |",
        "Name    Password    Fee\nAda     sunshine    30",
    ],
)
def test_a_password_is_masked_by_its_label(line):
    assert mask(line) == line.replace("sunshine", "[secret]")


@pytest.mark.parametrize(
    "text",
    [
        "Password: must have twelve letters.",
        "The password is changed monthly.",
        "password: ${DB_PASSWORD}",
        "max_tokens: 4096, token: the",
        f"commit {made(40, HEX)}, order {made(8, HEX)}-1b2c-4d5e-8f90-{made(12, HEX)}",
        "https://example.org/task-force-reports-on-the-2016-season/",
        "Secretary: Okafor",
        "| Field | Type |\n|---|---|\n| password | string |\n| email | string |",
        "Enter your name, password\nand town, please",
    ],
)
def test_what_only_looks_like_one_stays(text):
    assert mask(text) == text


def test_a_private_key_is_masked_line_by_line():
    lines = ["-----BEGIN " + "PRIVATE KEY-----", made(64), made(64), made(10) + "==", "-----END"]
    assert mask("\n".join(lines)).split("\n") == [lines[0], *["[secret]"] * 3, lines[-1]]


def vendors():
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Vendor", "Monthly fee", "API key", "Password", "Password changed"])
    book.active.append(["Stripe", 49, KEYS[0], "quietotter", "2024-01-05"])
    book.active.append(["Post", 12, "plainletters", 73519204, "2024-02-05"])
    book.save(data)
    return data.getvalue()


def zipped():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("notes.txt", f"Deploy with {KEYS[6]}")
    return data.getvalue()


def test_nothing_derived_holds_a_secret_and_the_build_names_their_files(compiled):
    holding = {
        "app/pay.py": f"def charge(password):\n    key = '{KEYS[1]}'\n    post(password=password)\n",
        "headless.csv": f"ada,{KEYS[5]}\nbo,none\n",
        "login.json": json.dumps([{"user": "ada", "db": {"adminPassword": "greenheron"}}]),
        "office.md": "# Wifi\n\n| Network | Password |\n|---|---|\n| Guest | bluewalrus |\n",
        "old.zip": zipped(),
        "router.csv": "setting,value\nhost,gate\nadmin password,redmarmot\n",
        "vendors.xlsx": vendors(),
    }
    workspace = compiled(holding | {"pyproject.toml": "", "words.csv": "token,count\nthe,5\nof,3\n"})
    assert workspace.built.secrets == tuple(holding)
    assert "derived from: app/pay.py, headless.csv" in describe_coverage(workspace.built)
    files = [path for path in (workspace.root / ".envopt").rglob("*") if path.is_file()]
    calls = [("brief", "What is the monthly fee for Stripe?"), ("symbols", "charge"), ("locate", "charge")]
    said = [workspace.text(*call) for call in calls]
    derived = b"".join([*(path.read_bytes() for path in files), *map(str.encode, said)]).lower()
    words = ["quietotter", "plainletters", "73519204", "greenheron", "bluewalrus", "redmarmot"]
    secrets = [*words, *(KEYS[at][-16:] for at in (0, 1, 5, 6))]
    assert [secret for secret in secrets if secret.lower().encode() in derived] == []
    assert "key = '[secret]'\n" in said[1]
    assert "password=password" in said[1]
    found = workspace.json("sql", "SELECT vendor, monthly_fee, password, password_changed FROM vendors")
    assert found["rows"][0] == ["Stripe", 49, "[secret]", "2024-01-05"]
    assert found["notes"] == ["warning: password: secrets are shown as [secret]"]
    assert workspace.json("sql", "SELECT token FROM words")["rows"] == [["the"], ["of"]]


@pytest.mark.isolation
def test_optimize_and_audit_both_pass_the_layer_and_the_report_has_no_key(tmp_path):
    workspace = tmp_path / "shop"
    workspace.mkdir()
    rows = "".join(f"vendor{at},{KEYS[5] if at == 1 else 'none'},fee{at}\n" for at in range(400))
    (workspace / "vendors.csv").write_text(f"vendor,remark,fee\n{rows}")
    tasks = [{"prompt": f"What is the fee of vendor{at}?", "evidence": ["vendors.csv"]} for at in range(6)]
    tasks = [task | {"prompt": f"{task['prompt']} Its key is {KEYS[5]}."} for task in tasks]
    (tmp_path / "tasks.json").write_text(json.dumps(tasks))
    result = api.optimize(workspace, tmp_path / "tasks.json", steps=1, out=tmp_path / "run")
    assert "holds a key" not in result.model_dump_json()
    api.build(workspace, tmp_path / "layer")
    assert api.audit(tmp_path / "layer").passed
    assert api.audit(tmp_path / "layer", workspace).passed
    api.report(tmp_path / "run")
    assert "[secret]" in (tmp_path / "run/report/report.html").read_text()
    assert not [path for path in (tmp_path / "run/report").iterdir() if KEYS[5][-20:] in path.read_text()]
    (tmp_path / "layer/.envopt/more.txt").write_text("ghp_" + made(36))
    assert not api.audit(tmp_path / "layer").passed
    assert not api.audit(tmp_path / "layer", workspace).passed

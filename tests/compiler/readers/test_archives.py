import gzip
import io
import json
import tarfile
import zipfile

import pytest

from envopt.compiler.content import Unreadable
from envopt.compiler.readers import limits, registry

STOCK = b"item,count\na,1\n"


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_members_are_read_and_those_that_are_not_are_named(read):
    inner = zipped({"../../stock.csv": STOCK})
    content = read(
        "t.zip", zipped({"a/in.zip": inner, "b.pdf": b"%PDF-1.4", ".env": "TOKEN=1", "c.md": "Hi"})
    )
    assert [(table.member, table.rows) for table in content.tables] == [
        ("a/in.zip/../../stock.csv", [("a", 1)])
    ]
    assert [passage.text for passage in content.passages] == ["Hi"]
    assert content.notes == [
        "b.pdf could not be read: damaged: not a whole PDF",
        ".env is left out: it may hold secrets",
    ]


def test_what_is_secret_in_a_folder_is_secret_in_an_archive(read):
    names = (".envrc", ".kube/config", "a\\.docker\\config.json", "client_secret_1.json", "credentials")
    key = "-----BEGIN OPENSSH PRIVATE KEY-----\nhush".encode("utf-16")
    content = read("t.zip", zipped({**dict.fromkeys(names, '"hush"'), "old.txt": key, "c.md": "Hi"}))
    assert (content.tables, [passage.text for passage in content.passages]) == ([], ["Hi"])
    assert len(content.notes) == 6


def test_tar_and_gzip(read):
    def save(path):
        with tarfile.open(path, "w:gz") as archive:
            member = tarfile.TarInfo("stock.csv")
            member.size = len(STOCK)
            archive.addfile(member, io.BytesIO(STOCK))

    assert read("t.tar.gz", save).tables[0].rows == [("a", 1)]
    assert read("stock.csv.gz", gzip.compress(STOCK)).tables[0].rows == [("a", 1)]


def test_a_slack_export_is_one_table_of_messages_with_names(read, records):
    day = json.dumps(
        [{"type": "message", "user": "U1", "text": "<@U1> a &amp; b", "ts": "1706693400.000100"}]
    )
    users = json.dumps([{"id": "U1", "real_name": "Zoë"}])
    export = {"users.json": users, "general/2024-01-31.json": day, "random/2024-01-31.json": day}
    messages = records(read("t.zip", zipped(export)).tables[0])
    assert [row["channel"] for row in messages] == ["general", "random"]
    first = messages[0]
    assert (first["sent"], first["user_name"], first["text"]) == ("2024-01-31 09:30:00", "Zoë", "@Zoë a & b")


def nested(depth):
    return zipped({"in.zip": nested(depth - 1)} if depth > 1 else {"stock.csv": STOCK})


def oversized(path):
    with path.open("wb") as file:
        file.truncate(limits.most_bytes(path) + 1)


REFUSED = {
    "large.csv": (oversized, "too large.*10,000 MB"),
    "large.json": (oversized, "too large.*200 MB"),
    "bomb.zip": (lambda path: path.write_bytes(zipped({"a.txt": b"a" * 30_000_000})), "expands to more"),
    "bomb.gz": (lambda path: path.write_bytes(gzip.compress(b"a" * 30_000_000)), "expands to more"),
    "deep.zip": (nested(4), "nested more than 3"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "cut.json": ('{"a": [1,\n2', "line 2"),
    "cut.xlsx": (zipped({"a": "b"})[:30], "damaged"),
    "text.xlsx": ("hello", "not a workbook"),
    "locked.xlsx": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
    "locked.docx": (b"\xd0\xcf\x11\xe0 and more", "encrypted"),
    "locked.sqlite": (bytes(range(256)) * 8, "encrypted"),
    "plan.gsheet": ('{"url": ""}', "cloud placeholder"),
    "zeros.csv": (bytes(5000), "cloud placeholder"),
    "pointer.csv": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "old.doc": (bytes(range(256)), "save it as docx"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_gives_its_reason(read, name):
    data, reason = REFUSED[name]
    with pytest.raises(Unreadable, match=reason):
        read(name, data)


def test_a_third_party_adds_a_reader_by_entry_point(read, tmp_path, monkeypatch):
    (tmp_path / "shouting.py").write_text(
        "from envopt.compiler.content import Content, Passage\n"
        "def read(path): return Content(passages=[Passage(path.read_text().upper())])\n"
    )
    package = tmp_path / "shouting-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: shouting\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[envopt.readers]\nloud = shouting:read\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "_readers", registry._readers.__wrapped__)
    assert read("t.loud", "hello").passages[0].text == "HELLO"

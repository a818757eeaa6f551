"""A table that is read a chunk at a time comes out as it would whole."""

import pickle
from dataclasses import replace

import pytest

from envopt.compiler.catalog import profile
from envopt.compiler.catalog.outline import Reading, read_outline
from envopt.compiler.content import Unreadable
from envopt.compiler.readers import limits, long_tables
from envopt.compiler.readers.registry import read_file


def table(first, late, separator=",", header="id,item,value"):
    """`late` stands in row 900 of 1,000, and `first` in the others."""
    rows = [(str(at), f"item {at % 7}", late if at == 900 else first) for at in range(1, 1001)]
    return "".join(f"{separator.join(row)}\n" for row in (header.split(","), *rows))


PLAIN = table("5", "6")
SAME = {
    "a late decimal": table("5", "2.5"),
    "a late word": table("5", "unknown"),
    "a late word among prices": table("$5", "free"),
    "a late marker": table("5", "NA"),
    "a late leading zero": table("5", "007"),
    "a late first value": table("", "12%"),
    "a late proof of day first": table("01/02/2024", "25/02/2024"),
    "a late decimal comma": table("1.400", "2,5", ";"),
    "a late version": table("1.5", "1.10", header="id,item,version"),
    "late spaces": table("a", "b "),
    "a late wider row": table("5", "6,7"),
    "a late stray quote": table("a", '"b'),
    "a late accent": table("Lind", "Müller from Köln; Bäckerstraße").encode("cp1252"),
    "cells of several lines": table('"a, b\nc\nd"', "e"),
    "no header": PLAIN.partition("\n")[2],
    "a title, a total and a footer": f"Sales,,\n\n{PLAIN}Total,,5001\n\nSource: the till,,\n",
    "a repeated header": PLAIN + PLAIN,
    "UTF-16 with tabs": table("5", "6", "\t").replace("\n", "\r\n").encode("utf-16"),
    "a declared separator": "\ufeffsep=;\n" + table("5", "6", ";"),
}


@pytest.fixture
def streaming(monkeypatch):
    def start():
        monkeypatch.setattr(limits, "STREAMED_BYTES", 1000)
        monkeypatch.setattr(long_tables, "CHUNK_CHARACTERS", 4000)

    return start


def saved(folder, data):
    (folder / "long.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    return folder / "long.csv"


@pytest.mark.parametrize("case", SAME)
def test_types_notes_and_rows_are_the_same(tmp_path, streaming, case):
    whole = read_file(path := saved(tmp_path, SAME[case]))
    streaming()
    content = read_file(path)
    with content.tables[0].rest as rest:
        rest.seek(0)
        while rest.peek(1):
            content.tables[0].rows += pickle.load(rest)
    content.tables[0] = replace(content.tables[0], rest=None)
    assert [replace(each, rows=[]) for each in content.tables] == [replace(x, rows=[]) for x in whole.tables]
    assert content == whole


def test_several_tables_are_read_whole_or_refused(tmp_path, streaming, monkeypatch):
    path = saved(tmp_path, PLAIN + "\nname,town,age\nAda,Leeds,30\nBo,York,41\nCy,Hull,25\n")
    streaming()
    assert [len(each.rows) for each in read_file(path).tables] == [1000, 3]
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(Unreadable, match=r"too large.*since it holds several tables"):
        read_file(path)


def test_the_profile_is_exact_and_a_late_key_is_masked(tmp_path, streaming, monkeypatch):
    path = saved(tmp_path, table("none", "ghp_" + "a1B2" * 9))
    outline = read_outline(Reading(path, tmp_path / "whole"))
    whole = profile.profile_table([profile.Part("long.csv", tmp_path / "whole", 0, "english")])
    streaming()
    monkeypatch.setattr(profile, "TALLIED_VALUES", 300)
    assert read_outline(Reading(path, tmp_path / "long")) == outline
    long = profile.profile_table([profile.Part("long.csv", tmp_path / "long", 0, "english")])
    assert (long.item, long.affinities, long.keys) == (whole.item, whole.affinities, whole.keys)
    assert (long.item.columns[0].distinct, long.item.columns[0].high) == (1000, 1000)
    assert outline.has_secrets
    assert long.item.columns[2].values == ["none", "[secret]"]

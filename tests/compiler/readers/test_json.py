import json

import pytest
import yaml

from envopt.compiler.content import Link


def by_name(content):
    return {table.name: table for table in content.tables}


def test_keyed_objects_are_rows_and_children_carry_their_parents_key(read, records):
    document = {
        f"s{n}0": {"place": {"city": "Oslo"}, "days": {f"2024-01-0{n}": {"open": True}}, "tags": ["a", "b"]}
        for n in (1, 2)
    }
    tables = by_name(read("shops.json", json.dumps(document)))
    assert records(tables[""])[0] == {"shop_id": "s10", "place_city": "Oslo"}
    assert records(tables["days"])[1] == {"shop_id": "s20", "date": "2024-01-02", "open": 1}
    assert records(tables["tags"])[1] == {"shop_id": "s10", "position": 2, "tag": "b"}
    assert tables["days"].links == [Link(("shop_id",), "", ("shop_id",))]


def test_grandchildren_join_through_positions_where_there_is_no_id(read, records):
    document = [{"id": n, "lines": [{"parts": [{"w": n}]}, {"parts": [{"w": 10 * n}]}]} for n in (1, 2)]
    parts = by_name(read("orders.json", json.dumps(document)))["lines_parts"]
    assert records(parts)[3] == {"order_id": 2, "line_position": 2, "w": 20}
    assert parts.links == [Link(("order_id", "line_position"), "lines", ("order_id", "position"))]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", '[{"a": "x", "b": 1}, {"a": "y", "b": 2}, {"a": "z", "b": 3}]'),
        ("t.json", '{"data": [{"a": "x", "b": 1}, {"a": "y", "b": 2}, {"a": "z", "b": 3}]}'),
        ("t.json", '// note\n[{"a": "x", "b": 1,}, {"a": "y", "b": 2}, /* c */ {"a": "z", "b": 3},]'),
        ("t.jsonl", '{"a": "x", "b": 1}\n\n{"a": "y", "b": 2}\n{"a": "z", "b": 3}\n'),
        ("t.json", '{"a": ["x", "y", "z"], "b": [1, 2, 3]}'),
        ("t.json", '{"a": {"0": "x", "1": "y", "2": "z"}, "b": {"0": 1, "1": 2, "2": 3}}'),
        ("t.json", '{"columns": ["a", "b"], "data": [["x", 1], ["y", 2], ["z", 3]]}'),
    ],
)
def test_forms_of_one_table(read, name, text):
    [table] = read(name, text.encode("utf-16")).tables
    assert (table.name, table.rows) == ("", [("x", 1), ("y", 2), ("z", 3)])


def test_a_broken_line_makes_the_table_incomplete(read):
    [table] = read("t.jsonl", '{"a": 1}\n{"a": \n{"a": 3}\n').tables
    assert (table.rows, table.complete) == ([(1,), (3,)], False)
    assert "line 2" in table.warnings[0]


def test_odd_values_are_kept(read):
    content = read(
        "t.json", '[{"id": "007", "big": 123456789012345678901, "a": 1, "a": 2, "on": "31.01.2024"}]'
    )
    assert content.tables[0].rows == [("007", "123456789012345678901", 1, 2, "2024-01-31")]
    assert "twice" in content.notes[0]


def test_fields_that_differ_from_row_to_row_share_one_column(read):
    [table] = read("t.json", json.dumps([{"traits": {letter: 1}} for letter in "abcdefghijklmnop"])).tables
    assert table.rows[0] == ('{"a":1}',)


PET = {"$ref": "#/components/schemas/Pet"}
SPECIFICATION = {
    "openapi": "3.0.0",
    "paths": {
        "/pets/{id}": {
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}],
            "put": {
                "summary": "Replace a pet",
                "security": [{"oauth": ["pets:write"]}],
                "requestBody": {"content": {"application/json": {"schema": PET}}},
                "responses": {"200": {"content": {"application/json": {"schema": PET}}}},
            },
        }
    },
    "components": {
        "schemas": {
            "Pet": {"required": ["tame"], "properties": {"tame": {"enum": ["yes", "no"]}, "mother": PET}}
        }
    },
}


@pytest.mark.parametrize(("name", "dump"), [("api.json", json.dumps), ("api.yaml", yaml.dump)])
def test_openapi_is_a_cheatsheet(read, records, name, dump):
    content = read(name, dump(SPECIFICATION))
    tables = by_name(content)
    assert records(tables["endpoints"])[0]["scopes"] == "pets:write"
    found = {
        row["name"]: (row["location"], row["required"], row["enum"]) for row in records(tables["parameters"])
    }
    assert found == {"id": ("path", 1, None), "tame": ("body", 1, "yes, no"), "mother": ("body", 0, None)}
    assert records(tables["responses"])[0]["type"] == "Pet"
    assert "id*" in content.passages[1].text


def test_a_split_frame_keeps_the_labels_of_its_rows(read):
    frame = {"columns": ["a", "b"], "index": ["p", "q"], "data": [["x", 1], ["y", 2]]}
    assert read("t.json", json.dumps(frame)).tables[0].rows == [("p", "x", 1), ("q", "y", 2)]

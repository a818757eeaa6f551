"""The compiled tool's parts: command lines, compact results, the cheatsheet and the brief."""

import io
import json
from datetime import date

import pytest

from envopt.compiler.programs.do import main
from envopt.compiler.programs.do.brief import Prefetch
from envopt.compiler.programs.do.calls import Mistake, read_calls
from envopt.compiler.programs.do.compact import compact, value_of
from envopt.compiler.programs.do.periods import periods
from envopt.compiler.programs.do.tools import read_tools
from envopt.compiler.programs.ws.words import tokens
from envopt.compiler.services.cheatsheet import cheatsheet, described
from envopt.services.protocol import text_result

TEXT = {"type": "string"}
OPTIONAL = {"anyOf": [TEXT, {"type": "null"}], "default": None, "title": "Title"}
BOOKINGS = [
    {"booking_id": f"B-{hour}", "guest": "ines@inn.example" if hour == 9 else "olaf@inn.example", "at": at}
    for hour in range(8, 15)
    for at in [f"2025-05-02 {hour:02}:00:00"]
]


def listed(name, description="", required=(), /, *, reads=True, **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {
        "name": name,
        "description": description,
        "inputSchema": schema,
        "annotations": {"readOnlyHint": reads},
    }


LISTED = [
    listed("inn.find_guest", "Find a guest.", ["name"], name=TEXT),
    listed(
        "inn.search_bookings",
        "Bookings, at most 3. Times are YYYY-MM-DD HH:MM:SS.",
        guest=OPTIONAL,
        time_min=OPTIONAL,
        time_max=OPTIONAL,
    ),
    listed(
        "inn.edit_booking",
        "Edit a booking.",
        ["booking_id"],
        reads=False,
        booking_id=TEXT,
        title={"type": "string", "description": "The title."},
        seats={"type": "integer", "minimum": 1},
        room={"enum": ["hall", "garden"], "type": "string", "description": "The garden closes in winter."},
        tags={"type": "array", "items": TEXT},
    ),
]
TOOLS = read_tools(LISTED)


class Inn:
    def __init__(self):
        self.called = []

    def __call__(self, method, params):
        if method != "tools/call":
            return {"instructions": "Today is 2025-05-01.", "tools": LISTED}
        self.called.append(params["name"])
        given = params["arguments"]
        if params["name"] == "inn.edit_booking":
            return (
                text_result("Saved.") if given["booking_id"] != "B-0" else text_result("None.", failed=True)
            )
        if params["name"] == "inn.find_guest":
            found = [{"email": "ines@inn.example"}] * (given["name"].lower() == "ines")
        else:
            found = [row for row in BOOKINGS if given.get("guest", row["guest"]) == row["guest"]]
            found = [
                row for row in found if given.get("time_min", "") < row["at"] < given.get("time_max", "9")
            ]
        return text_result(json.dumps(found[:3]))


def test_values_take_their_schemas_types_and_repeats_make_calls():
    words = "edit_booking booking_id=007 booking_id=8 seats=2 tags=a tags=b title=x=1 + inn.find_guest 12"
    edit = {"seats": 2, "tags": ["a", "b"], "title": "x=1"}
    assert [call.arguments for call in read_calls(words.split(), TOOLS)] == [
        {"booking_id": "007"} | edit,
        {"booking_id": "8"} | edit,
        {"name": "12"},
    ]


def test_a_tool_is_found_as_a_harness_spells_it():
    assert read_calls(["mcp__hotel__inn_find_guest", "x"], TOOLS)[0].tool.name == "inn.find_guest"


def test_a_picture_passes_through_the_wrapper(tmp_path, capsys, monkeypatch):
    picture = {"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]}
    monkeypatch.setenv("ENVOPT_TOOL", "photo")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"{}")))
    main.main(str(tmp_path), ["--wrap"], lambda *_: picture, tokens)
    assert json.loads(capsys.readouterr().out) == picture


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("edit_bookin B-1", "nearest: edit_booking"),
        ("edit_booking", "needs booking_id"),
        ("edit_booking B-1 seat=2", "has no seat"),
        ("edit_booking B-1 seats=two", "takes integer"),
        ("edit_booking B-1 title=Two words", "no place for 'words'"),
        ("edit_booking booking_id=1 booking_id=2 seats=1 seats=2", "only one argument"),
    ],
)
def test_a_mistake_is_named(words, complaint):
    with pytest.raises(Mistake, match=complaint):
        read_calls(words.split(), TOOLS)


def test_nothing_is_written_after_a_failure(tmp_path, capsys):
    words = ["edit_booking", *(f"booking_id=B-{number}" for number in (8, 9, 0, 10))]
    assert main.main(str(tmp_path), words, inn := Inn(), tokens) == 1
    assert capsys.readouterr().out == "[1-2] Saved.\n[3] ERROR None.\n[4] not run\n" and len(inn.called) == 3


def test_a_cut_result_says_so(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(main.DEFAULTS, "result_characters", 50)
    main.main(str(tmp_path), ["search_bookings"], Inn(), tokens)
    assert "3 more lines" in capsys.readouterr().out
    main.main(str(tmp_path), ["--all", "search_bookings"], Inn(), tokens)
    assert "B-10" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ('[{"a": 1.10, "b": {"c": "x|y"}}, {"a": null, "d": ""}]', 'a|b.c|d\n1.10|"x|y"|\n||""'),
        ('[{"a": 1, "b": 0}, {"a": 2, "b": 0}, {"a": 3, "b": 0}]', "in all rows: b=0\na\n1\n2\n3"),
        ('{"next": "p2", "items": [{"a": "two\\nlines"}]}', 'next: p2\nitems:\na\n"two\\nlines"'),
        (
            '{"2025-01-30": 1, "2025-01-31": 2, "2025-02-01": 0}',
            "2025-01 day=value: 30=1 31=2\n2025-02 day=value: 01=0",
        ),
        ("[]", "(none)"),
        ("00000012", "00000012"),
    ],
)
def test_results_keep_every_value(text, short):
    assert compact(value_of(text_result(text))) == short


def test_the_cheatsheet_drops_only_what_says_nothing():
    text, notes = cheatsheet("Be  polite.", TOOLS)
    assert not notes and text.startswith("Be polite.") and "\nfind_guest(name)\n" in text
    assert (
        "title?; seats?: integer, minimum 1; room?: hall|garden, The garden closes in winter; tags?: list"
        in text
    )
    schemas = {name: tool["inputSchema"]["properties"] for name, tool in described(TOOLS).items()}
    assert schemas["inn.search_bookings"]["guest"] == TEXT and "title" in schemas["inn.edit_booking"]


def test_very_many_tools_are_only_named():
    text, notes = cheatsheet("", read_tools(listed(f"t{n}", "Does much. " * 9) for n in range(99)))
    assert "t98" in text and "Does much" not in text and "Does much" in notes["t98"]


def brief(prompt, room=900):
    text = Prefetch(inn := Inn(), TOOLS, prompt, 100).brief(room, tokens)
    assert "inn.edit_booking" not in inn.called
    return text


def test_the_brief_follows_a_name_to_its_records():
    text = brief("Move the booking of ines to the garden.")
    assert "> search_bookings guest=ines@inn.example\n" in text and "B-9" in text and "B-8" not in text


def test_the_brief_pages_past_a_limit_and_shows_all_or_nothing():
    text = brief("Which bookings are there tomorrow?")
    assert all(text.count(row["booking_id"]) == 1 for row in BOOKINGS)
    assert brief("Which bookings are there tomorrow?", room=50) == ""
    assert brief("Cancel the bookings of olaf@inn.example.") == ""


@pytest.mark.parametrize(
    ("words", "first", "last"),
    [
        ("since December 30", "2024-12-30", "2025-01-02"),
        ("on Monday", "2025-01-06", "2025-01-06"),
        ("last Thursday", "2024-12-26", "2024-12-26"),
        ("in the past 2 weeks, not on February 30", "2024-12-19", "2025-01-02"),
    ],
)
def test_periods(words, first, last):
    assert [tuple(map(str, period)) for period in periods(words, date(2025, 1, 2))] == [(first, last)]

import gzip
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from envopt.analysis.profile import profile
from envopt.core.errors import BadInput
from envopt.core.values import Usage
from envopt.trajectory.logs import read
from envopt.trajectory.logs.prompts import prompts_in_logs
from envopt.trajectory.wire.protocols import WIRES

PRICE = ["m=1000000,1000000"]
"""A dollar a token."""
CHAT = [
    {"role": "user", "content": "Wie viele Bestellungen gab es im März?"},
    {"role": "assistant", "content": "12"},
]


def reply(name, output=10, session="s", day="2026-03-02", **message):
    usage = {"input_tokens": 100, "output_tokens": output}
    message = {
        "id": name,
        "model": "m",
        "content": [{"type": "text", "text": "Done."}],
        "usage": usage,
    } | message
    return {
        "type": "assistant",
        "sessionId": session,
        "cwd": f"/{session}",
        "timestamp": f"{day}T10:00:00Z",
        "message": message,
    }


def said(text, session="s"):
    return {
        "type": "user",
        "sessionId": session,
        "cwd": f"/{session}",
        "message": {"role": "user", "content": text},
    }


def write(path, *records, tail=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records) + tail)
    return path


def notes(result):
    return " | ".join(note.message for note in result.notes)


def true_usage(case, runs):
    total = Usage()
    for request in json.loads((case / "ground_truth.json").read_text()):
        # OpenCode logs its title call nowhere.
        if request.get("usage") and request["run"] in runs and "haiku" not in str(request.get("model")):
            wire = WIRES[next(name for name in WIRES if name in request["path"])]
            total += wire.read_bill({"usage": request["usage"], "usageMetadata": request["usage"]}).usage
    return total.model_dump(exclude={"reasoning", "cache_write_1h"})


def test_every_sample_gives_its_true_usage_or_names_its_gap(shared_data):
    checked = 0
    for case in sorted((shared_data / "transcripts" / "clis").glob("*/*")):
        skipped = ("ground_truth", "request_shapes", "session_subagent")
        for path in [case, *(path for path in case.iterdir() if path.stem not in skipped)]:
            runs = {"stdout_first": ["first"], "stdout_resume": ["resume"]}.get(
                path.stem, ["first", "resume"]
            )
            result = profile(path)
            if case.parent.name == "codex" and case.name.startswith("error"):
                assert "gap: Codex prints no usage" in notes(result) and result.cost_usd is None
                continue
            if case.parent.name == "codex" and runs == ["resume"]:
                runs = ["first", "resume"]
                assert "running total" in notes(result)
            assert result.tokens.model_dump() == true_usage(case, runs), path
            assert sum(part.cost for part in result.categories.values()) == pytest.approx(result.cost)
            assert ("title" in notes(result)) == (case.parent.name == "opencode")
            checked += 1
    assert checked > 40


@pytest.mark.parametrize("harness", ["claude-code", "codex", "gemini-cli"])
def test_a_printed_run_and_its_resume_add_up_in_either_order(shared_data, harness):
    case = shared_data / "transcripts" / "clis" / harness / "basic"
    files = sorted(case.glob("stdout*"))
    assert profile(files).tokens == profile(files[::-1]).tokens == profile(case / "session.jsonl").tokens


def test_claude_codes_own_cost_is_reproduced(shared_data):
    assert profile(shared_data / "transcripts/clis/claude-code/subagent").cost_usd == pytest.approx(0.022275)


@pytest.mark.parametrize(("name", "sessions"), [("trials", 28), ("tau-airline-gpt-4o.json.gz", 200)])
def test_transcripts_without_usage_are_estimated(shared_data, name, sessions):
    result = profile(shared_data / "transcripts" / name)
    assert (result.estimated, result.cost_usd, result.sessions, result.notes) == (True, None, sessions, ())
    assert result.categories["tool_results"].share > 0.1


def test_a_streamed_reply_counts_once_with_its_last_usage(tmp_path):
    log = write(tmp_path / "s.jsonl", said("Hi"), reply("a", 1), reply("a", 30), reply("a", 30))
    assert profile(log, price=PRICE).cost_usd == pytest.approx(130)


def test_copies_count_once_and_nested_subagents_count(tmp_path):
    log = write(tmp_path / "s.jsonl", reply("a"))
    write(tmp_path / "fork.jsonl", reply("a", session="fork"), reply("b", session="fork"))
    write(tmp_path / "s/subagents/agent-1.jsonl", reply("c") | {"agentId": "1", "isSidechain": True})
    assert (profile(tmp_path).tokens.input, profile([log, log]).tokens.input) == (300, 200)


def test_damage_is_reported_and_does_not_stop_it(tmp_path):
    odd = [
        {"type": "hologram"},
        {"type": "assistant", "message": 7},
        said("half an emoji: \ud83d"),
        [1],
        None,
    ]
    log = write(tmp_path / "s.jsonl", reply("a"), *odd, reply("b"), tail='{"type": "assist')
    result = profile(log, price=PRICE)
    assert result.cost_usd == pytest.approx(220)
    assert all(word in notes(result) for word in ("hologram", "unexpected shape", "truncated last line"))


def test_a_file_too_large_to_hold_gives_the_same_totals(tmp_path, monkeypatch):
    log = write(tmp_path / "s.jsonl", *(reply(str(call), output) for call in range(50) for output in (1, 10)))
    monkeypatch.setattr(read, "_HELD_CHARACTERS", 700)
    result = profile(log, price=PRICE)
    assert (result.cost_usd, result.sessions, result.model_calls) == (pytest.approx(50 * 110), 1, 50)


def test_an_unknown_price_is_not_zero_and_a_free_model_is(tmp_path):
    log = write(tmp_path / "s.jsonl", reply("a"))
    assert profile(log).cost_usd is None and "--price m=" in notes(profile(log))
    assert profile(log, price=["m=0,0"]).cost_usd == 0
    write(log, reply("a"), reply("b", model="other"))
    partly = profile(log, price=PRICE)
    assert (partly.cost_usd, partly.cost, partly.unpriced_models) == (None, pytest.approx(110), ("other",))


def test_estimates_are_kept_apart_from_dollars(tmp_path):
    write(tmp_path / "s.jsonl", reply("a"))
    write(tmp_path / "chat.json", CHAT)
    result = profile(tmp_path, price=PRICE)
    assert (result.cost_usd, result.unmetered.cost_unit) == (pytest.approx(110), "reference")


def test_groups_and_a_date(tmp_path):
    write(tmp_path / "a.jsonl", reply("a", 100, "a", "2026-03-01"))
    write(tmp_path / "b.jsonl", reply("b", 0, "b", "2026-03-02"), reply("c", 0, "c", "2026-03-08"))
    result = profile(tmp_path, price=PRICE, by=["week", "project", "model"], split_at="2026-03-02")
    assert [(g.name, round(g.cost)) for g in result.groups["week"]] == [
        ("2026-02-23", 200),
        ("2026-03-02", 200),
    ]
    assert [g.name for g in result.groups["project"]] == ["/a", "/b", "/c"]
    assert result.before_after.change == pytest.approx(-0.5) and result.before_after.observational


@pytest.mark.parametrize(
    "data",
    [
        json.dumps(CHAT, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps({"messages": CHAT}, indent=2, ensure_ascii=False).encode("utf-16"),
        json.dumps([CHAT], ensure_ascii=False).encode("cp1252"),
        "\n".join(map(json.dumps, CHAT)).encode(),
        gzip.compress(json.dumps([{"messages": CHAT}], indent=1).encode()),
    ],
)
def test_any_way_of_saving_messages_reads_the_same(tmp_path, data):
    (tmp_path / "saved.json").write_bytes(data)
    assert profile(tmp_path / "saved.json") == profile(write(tmp_path / "clean.json", CHAT))
    assert [found.prompt for found in prompts_in_logs([tmp_path / "saved.json"])] == [CHAT[0]["content"]]


def test_codex_logs_with_only_token_counts(tmp_path):
    def counted(total):
        info = {
            "total_token_usage": {"input_tokens": total},
            "last_token_usage": {"input_tokens": 100, "cached_input_tokens": 60},
        }
        return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}

    answer = {
        "type": "response_item",
        "payload": {"type": "message", "role": "assistant", "content": "Done."},
    }
    start = {"type": "session_meta", "payload": {"id": "s"}}
    result = profile(
        write(tmp_path / "r.jsonl", start, answer, counted(100), counted(100), answer, counted(200))
    )
    assert (result.tokens.input, result.tokens.cache_read, result.model_calls) == (80, 120, 2)


def test_opencodes_database(tmp_path):
    message = {"role": "assistant", "modelID": "m", "tokens": {"input": 5, "output": 2, "reasoning": 1}}
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as database, database:
        database.executescript(
            "create table session (id, directory, time_created);"
            "insert into session values ('ses_1', '/p', 1);"
            "create table message (id, session_id, time_created, data);"
            "create table part (id, message_id, session_id, time_created, data);"
        )
        database.execute("insert into message values ('m1', 'ses_1', 1, ?)", [json.dumps(message)])
    assert profile(tmp_path, price=PRICE).cost_usd == pytest.approx(8)


def test_only_prompts_that_stand_alone_become_tasks(tmp_path):
    request = "How many invoices were late in May?"
    openings = [
        f"<system-reminder>x</system-reminder>{request}",
        request.upper(),
        "Continue where we left off",
        "/compact it all now",
        "hi",
    ]
    for name, text in zip("abcde", openings, strict=True):
        write(
            tmp_path / f"{name}.jsonl",
            said(text, name),
            reply(name, session=name),
            said("Which were the largest ones?", name),
        )
    write(tmp_path / "f.jsonl", said("Search the folder for invoices", "f") | {"isSidechain": True})
    assert [(found.prompt, found.project) for found in prompts_in_logs([tmp_path])] == [(request, "/a")]


def test_bad_input(tmp_path):
    write(tmp_path / "settings.json", {"theme": "dark"})
    (tmp_path / "noise.json").write_bytes(bytes(range(256)))
    (tmp_path / "run").mkdir()
    (tmp_path / "run/run.db").touch()
    for logs, options, message in [
        (tmp_path, {}, "no log of"),
        (tmp_path / "run", {}, "envopt report"),
        (tmp_path / "absent", {}, "does not exist"),
        (tmp_path, {"split_at": "3/4/2026"}, "YYYY-MM-DD"),
        (tmp_path, {"by": "colour"}, "cannot group"),
    ]:
        with pytest.raises(BadInput, match=message):
            profile(logs, **options)


def test_the_command_prints_text_as_text(tmp_path):
    use = {"type": "tool_use", "id": "t", "name": "Read", "input": {"file_path": "\x1b[2J[red]a.csv"}}
    result = said([{"type": "tool_result", "tool_use_id": "t", "content": "rows"}])
    log = write(tmp_path / "s.jsonl", reply("a", content=[use]), result, reply("b"))
    command = [
        sys.executable,
        "-m",
        "envopt",
        "profile",
        log,
        "--price",
        *PRICE,
        "--by",
        "week",
        "--split-at",
        "2026-01-01",
    ]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "$220.00" in text and "observational" in text and "\\x1b[2J[red]a.csv" in text
    assert json.loads(subprocess.check_output([*command, "--json"]))["tokens"]["input"] == 200


def test_a_profile_gives_its_tables_as_frames(tmp_path):
    replies = [reply("a"), reply("b", output=30, session="t", day="2026-03-09")]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, replies)))
    result = profile(tmp_path, price=PRICE, by="week")
    assert result.to_frame().cost.sum() == pytest.approx(240)
    weeks = result.to_frame("week")[["name", "tokens.output", "cost"]]
    assert weeks.to_numpy().tolist() == [["2026-03-02", 10, 110], ["2026-03-09", 30, 130]]
    assert list(result.to_frame("files").name) == []
    for table, message in (("model", "not grouped by model"), ("cost", "no table 'cost'")):
        with pytest.raises(BadInput, match=message):
            result.to_frame(table)

"""OpenCode: its database, a dump of that, `opencode export`, and what `run --format json` prints."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from envopt.core.values import Json, Usage
from envopt.trajectory.logs.reader import NOT_BILLED, Logged, Reader, timestamp
from envopt.trajectory.model import ToolCall, Turn
from envopt.trajectory.wire.base import amount, arguments_of, count, dig, objects, text_of


def database_records(path: Path) -> Iterator[Json]:
    """Each session, as `opencode export` would print it. The database is only read."""
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
        database.row_factory = sqlite3.Row

        def rows(table: str, session: str) -> list[Json]:
            query = f"select * from {table} where session_id = ? order by time_created, id"
            return [dict(row) for row in database.execute(query, [session])]

        for session in database.execute("select * from session order by time_created").fetchall():
            yield _as_export(dict(session), rows("message", session["id"]), rows("part", session["id"]))


def _as_export(session: Json, messages: list[Json], parts: list[Json]) -> Json:
    def data(row: Json) -> Json:
        return dict(json.loads(row["data"]) if isinstance(row["data"], str | bytes) else row["data"])

    by_message = defaultdict(list)
    for part in parts:
        by_message[part["message_id"]].append(data(part))
    listed = [{"info": data(row) | {"id": row["id"]}, "parts": by_message[row["id"]]} for row in messages]
    return {"info": session, "messages": listed}


class OpenCodeLog(Reader):
    harness = "opencode"

    @staticmethod
    def recognizes(record: Json) -> bool:
        is_export = str(dig(record, "info", "id")).startswith("ses") and "messages" in record
        return is_export or {"session", "message", "part"} <= set(record)

    def feed(self, record: Json) -> None:
        if not self.recognizes(record):
            self.unknown(record.get("type"))
        elif "info" in record:
            self._session(record["info"], objects(record["messages"]))
        else:
            for session in objects(record["session"]):
                rows = [
                    [r for r in record[t] if r["session_id"] == session["id"]] for t in ("message", "part")
                ]
                self.feed(_as_export(session, *rows))

    def _session(self, session: Json, messages: list[Json]) -> None:
        self.session, self.project = session["id"], text_of(session.get("directory")) or None
        agent = str(session.get("parent_id") or session.get("parentID") or "")
        for message in messages:
            info, parts = message["info"], objects(message.get("parts"))
            if info.get("role") != "assistant":
                typed = [part.get("text") for part in parts if not part.get("synthetic")]
                self.conversation(agent).add_message("user", _unquoted(text_of(typed)))
                continue
            # A message can hold several calls, and its own `tokens` are then the last one's.
            if not any(part.get("type") == "step-finish" for part in parts) and info.get("tokens"):
                parts.append({"type": "step-finish", "tokens": info["tokens"], "cost": info.get("cost")})
            self.model = text_of(info.get("modelID")) or None
            for part in parts:
                self._part(part, agent, str(info.get("id")), timestamp(dig(info, "time", "created")))
            if info.get("summary") is True:
                self.finish(self.session, agent)
        self.finish(self.session, agent)

    def _part(self, part: Json, agent: str, message: str, time: str | None) -> None:
        kind, turns = part.get("type"), self.conversation(agent).turns
        if kind not in ("text", "reasoning", "tool", "step-finish"):
            return
        if not turns or turns[-1].source != "agent" or turns[-1].usage:
            turns.append(Turn(source="agent", model=self.model, timestamp=time))
        turn = turns[-1]
        if kind == "text":
            turn.message += text_of(part.get("text"))
        elif kind == "reasoning":
            turn.reasoning += text_of(part.get("text"))
        elif kind == "tool":
            turn.tool_calls.append(_call(part))
        elif self.is_new((message, json.dumps(part.get("tokens"), sort_keys=True))):
            # It writes 0 for a model whose price it does not know.
            turn.usage, turn.cost_usd = _usage(part.get("tokens")), amount(part, "cost") or None
        else:
            turn.usage = NOT_BILLED

    def emit(self, logged: Logged) -> None:
        super().emit(logged)
        self.add_note("gap: OpenCode logs no call that it makes for a session's title")
        if any(call.usage and call.usage.cache_write for call in logged.trajectory.calls()):
            self.add_note("gap: OpenCode does not log which cache writes were for an hour; none is priced so")


class OpenCodeOutput(OpenCodeLog):
    printed = True

    @staticmethod
    def recognizes(record: Json) -> bool:
        return "sessionID" in record and "type" in record and ("part" in record or "error" in record)

    def feed(self, record: Json) -> None:
        self.session = str(record.get("sessionID") or self.session)
        if record.get("type") in ("step_start", "step_finish", "text", "reasoning", "tool_use"):
            part = record["part"]
            self._part(part, "", str(part.get("messageID")), timestamp(record.get("timestamp")))
        elif record.get("type") != "error":
            self.unknown(record.get("type"))


def _unquoted(prompt: str) -> str:
    """`opencode run` puts quotes around a prompt that has spaces."""
    return (
        prompt[1:-1] if prompt.startswith('"') and prompt.endswith('"') and prompt.count('"') == 2 else prompt
    )


def _call(part: Json) -> ToolCall:
    state = part.get("state") or {}
    return ToolCall(
        id=str(part.get("callID") or ""),
        name=str(part.get("tool") or ""),
        arguments=arguments_of(state.get("input")),
        result=text_of(state.get("output") or state.get("error")),
        failed=state.get("status") == "error" or bool(dig(state, "metadata", "exit")),
    )


def _usage(tokens: object) -> Usage:
    return Usage(
        input=count(tokens, "input"),
        cache_read=count(tokens, "cache", "read"),
        cache_write=count(tokens, "cache", "write"),
        output=count(tokens, "output") + count(tokens, "reasoning"),
        reasoning=count(tokens, "reasoning"),
    )

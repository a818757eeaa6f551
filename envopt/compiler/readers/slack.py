"""Slack exports: a folder for each channel, a JSON file for each day."""

import html
import json
import re
from datetime import UTC, datetime
from typing import Any

from envopt.compiler.content import Table
from envopt.compiler.shaping.stored import table_of
from envopt.core.text import decode
from envopt.core.values import Json

DAY_FILE = re.compile(r"(?:.*/)?([^/]+)/\d{4}-\d\d-\d\d\.json")
_COLUMNS = (
    "channel",
    "sent",
    "user_id",
    "user_name",
    "text",
    "ts",
    "thread_ts",
    "subtype",
    "reactions",
    "files",
)


def is_day(document: Any) -> bool:
    if not isinstance(document, list) or not document:
        return False
    return all(
        isinstance(each, dict)
        and each.get("type") == "message"
        and re.fullmatch(r"\d{9,10}\.\d+", str(each.get("ts")))
        for each in document
    )


def take_messages(members: dict[str, bytes]) -> Table | None:
    """Take the days of an export out of an archive's members, and give them as one table."""
    channels: dict[str, list[Json]] = {}
    for name in sorted(members):
        if (match := DAY_FILE.fullmatch(name)) and is_day(day := _load(members[name])):
            channels.setdefault(match[1], []).extend(day)
            del members[name]
    if not channels:
        return None
    users = _load(next((data for name, data in members.items() if name.split("/")[-1] == "users.json"), b""))
    names = {str(user.get("id")): _name(user) for user in users if isinstance(user, dict)}
    table = message_table(channels, names)
    table.name = "messages"
    return table


def message_table(channels: dict[str, list[Json]], names: dict[str, str]) -> Table:
    profiles = (
        message for messages in channels.values() for message in messages if message.get("user_profile")
    )
    names = {str(message.get("user")): _name(message["user_profile"]) for message in profiles} | names
    rows = [_row(channel, message, names) for channel, messages in channels.items() for message in messages]
    table = table_of("", _COLUMNS, rows, keep=len(_COLUMNS))
    table.columns[1].note = "UTC"
    table.columns[6].note = "the ts of the thread's first message"
    table.notes.append("Slack messages; layout blocks and edit history are left out")
    return table


def _row(channel: str, message: Json, names: dict[str, str]) -> tuple[Any, ...]:
    quoted = (each.get("text") or each.get("fallback") for each in message.get("attachments") or ())
    text = "\n".join(filter(None, [message.get("text"), *quoted]))
    text = re.sub(r"<@(\w+)(?:\|[^>]*)?>", lambda match: "@" + (names.get(match[1]) or match[1]), text)
    text = re.sub(r"<#\w+\|([^>]+)>", r"#\1", text)
    user = message.get("user") or message.get("bot_id")
    return (
        channel,
        datetime.fromtimestamp(int(float(message["ts"])), UTC).replace(tzinfo=None),
        user,
        names.get(str(user)) or message.get("username"),
        html.unescape(text),
        str(message["ts"]),
        message.get("thread_ts"),
        message.get("subtype"),
        ", ".join(f"{each.get('name')}:{each.get('count', 1)}" for each in message.get("reactions") or ()),
        ", ".join(str(each.get("name") or each.get("id")) for each in message.get("files") or ()),
    )


def _name(user: Json) -> str:
    return str(
        user.get("real_name") or (user.get("profile") or {}).get("real_name") or user.get("name") or ""
    )


def _load(data: bytes) -> Any:
    try:
        document = json.loads(decode(data))
    except ValueError:
        return []
    return document if isinstance(document, list) else []

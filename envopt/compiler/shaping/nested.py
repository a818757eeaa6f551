"""Nested objects as a few linked tables.

An object inside a record adds columns. A list, or an object keyed by ids or dates, is a child table whose
rows carry the key of their parent.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from envopt.compiler.content import Column, Link, Table
from envopt.compiler.shaping.names import singular, sql_name, unique_names
from envopt.compiler.shaping.stored import stored_table
from envopt.compiler.shaping.values import Style, is_value, read_column
from envopt.core.numbers import parse_date

MAX_TABLES = 40
MAX_DEPTH = 6
MAX_FIELDS = 300
"""Beyond these, what is nested stays JSON text in one column."""

_ID_NAME = re.compile(r"(^|[_ ])(id|uuid|key|number|no|code|sku)$|[a-z]I[dD]$", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d")
_DATA_KEY = re.compile(r"\d{2}|^\d|@|/")

Values = list[Any]


@dataclass
class Level:
    """The values at one path of a document, which become the rows of one table."""

    name: str
    noun: str
    path: str
    values: Values = field(default_factory=list)
    keys: Values = field(default_factory=list)
    """Where the values stood under data keys."""
    positions: list[int] = field(default_factory=list)
    inherited: dict[str, Values] = field(default_factory=dict)
    parent: str = ""
    parent_columns: tuple[str, ...] = ()


def shape_nested(document: Any, noun: str) -> list[Table]:
    """`noun` is what the document holds, such as its file's name; it names a key that has no name."""
    if isinstance(document, list) or (isinstance(document, dict) and _is_keyed([document])):
        pending = [_spread(Level("", noun, "$"), [document])[0]]
    else:
        pending = [Level("", noun, "$", [document])]
    tables = []
    for level in pending:
        table, children = _table(level, room=len(pending) < MAX_TABLES)
        for child in children:
            child.name = unique_names([*(other.name for other in pending), child.name])[-1]
            pending.append(child)
        if table.columns:
            tables.append(_turned(table) if level.path == "$" else table)
    if tables and tables[0].name and not any(table.links for table in tables) and len(tables) == 1:
        tables[0].name = ""
    return tables


def _is_keyed(objects: list[dict[str, Any]]) -> bool:
    """Whether the keys of these objects are data (ids, dates, names) and not the names of fields."""
    keys = Counter(key for each in objects for key in each)
    values = [value for each in objects[:200] for value in list(each.values())[:200] if value is not None]
    kinds = {dict if isinstance(v, dict) else list if isinstance(v, list) else str for v in values}
    if len(kinds) != 1:
        return False
    sample = list(keys)[:200]
    data_like = sum(bool(_DATA_KEY.search(key)) for key in sample) >= 0.8 * len(sample)
    if data_like and (kinds != {str} or len(keys) > 12 or all(map(is_value, sample))):
        return True
    if kinds != {dict}:
        return len(keys) > MAX_FIELDS or (len(keys) > 30 and len(objects) == 1)
    fields = Counter(key for value in values for key in value)
    alike = fields.total() >= 0.5 * len(fields) * len(values) and max(
        fields.values(), default=0
    ) >= 0.9 * len(values)
    same_everywhere = len(objects) > 1 and keys.total() > 0.5 * len(keys) * len(objects) and len(keys) <= 8
    return len(keys) > MAX_FIELDS or (alike and len(keys) > 1 and not same_everywhere)


def _spread(level: Level, containers: Values) -> tuple[Level, list[int]]:
    """Fill a level with the members of lists or keyed objects. Also gives the container of each."""
    owners = []
    keyed = all(isinstance(container, dict) for container in containers if container is not None)
    listed = not keyed or any(isinstance(v, list) for each in containers if each for v in each.values())
    for owner, container in enumerate(containers):
        if container is None:
            continue
        for key, group in container.items() if keyed else [(None, container)]:
            members = group if isinstance(group, list) else [group]
            members = members or [None] * keyed
            level.values += members
            level.keys += [key] * len(members) * keyed
            level.positions += range(1, len(members) + 1) if listed else ()
            owners += [owner] * len(members)
    level.path += ".*" * keyed + "[*]" * listed
    return level, owners


def _flatten(
    values: Values, path: tuple[str, ...], room: bool
) -> tuple[dict[str, Values], dict[str, Values]]:
    """The columns in some values, and the collections that become child tables, both by dotted path."""
    name = ".".join(path)
    objects = [value for value in values if isinstance(value, dict)]
    if room and path and len(path) <= MAX_DEPTH and _is_collection(values, objects):
        return {}, {name: values}
    fields = Counter(key for each in objects for key in each)
    sparse = bool(path) and len(fields) > 12 and fields.total() < 0.3 * len(fields) * len(objects)
    if not fields or sparse or len(path) >= MAX_DEPTH:
        return {name: values}, {}
    columns: dict[str, Values] = {}
    collections: dict[str, Values] = {}
    others = [None if isinstance(value, dict) else value for value in values]
    if any(other is not None for other in others):
        columns[name] = others
    common = {key for key, _ in fields.most_common(MAX_FIELDS)}
    records = [value if isinstance(value, dict) else {} for value in values]
    for key in (key for key in fields if key in common):
        step = key if "." not in key and key else json.dumps(key, ensure_ascii=False)
        found = _flatten([record.get(key) for record in records], (*path, step), room)
        columns |= found[0]
        collections |= found[1]
    if len(fields) > MAX_FIELDS:
        rare = [{key: value for key, value in each.items() if key not in common} or None for each in records]
        columns[".".join((*path, "(other fields)"))] = rare
    return columns, collections


def _is_collection(values: Values, objects: Values) -> bool:
    lists = [value for value in values if isinstance(value, list)]
    if any(lists):
        return not any(isinstance(member, list) for members in lists for member in members[:3])
    return any(objects) and len(objects) == len(values) - values.count(None) and _is_keyed(objects)


def _table(level: Level, room: bool) -> tuple[Table, list[Level]]:
    fields, collections = _flatten(level.values, (), room)
    plain = singular(level.noun) if level.name and not level.keys else "value"
    plain = unique_names([*fields, plain or "value"])[-1]
    own = {path or plain: values for path, values in fields.items() if level.values}
    added = {name: values for name, values in level.inherited.items() if own.get(name) != values}
    carried = list(level.inherited)
    for name in [name for name in added if name in own]:
        carried[carried.index(name)] = f"parent_{name}"
        added[f"parent_{name}"] = added.pop(name)
    identity = _identify(level, own, added, needed=bool(collections) and level.path != "$")
    everything = added | own
    names = dict(zip(everything, unique_names(sql_name(path) or "value" for path in everything), strict=True))
    columns = [Column(names[path], path if path in own else "") for path in everything]
    cells = [
        values if path in added or path in identity else _with_iso_dates(column, values)
        for column, (path, values) in zip(columns, everything.items(), strict=True)
    ]
    table = stored_table(columns, cells)
    table.name, table.location = level.name, level.path
    if carried:
        table.links.append(Link(tuple(names[name] for name in carried), level.parent, level.parent_columns))
    if len(set(zip(*(everything[name] for name in identity), strict=True))) < len(level.values):
        identity = carried + identity
    children = []
    for path, containers in collections.items():
        child = Level(
            sql_name(f"{level.name} {path}") or "items", path.split(".")[-1], f"{level.path}.{path}"
        )
        child, owners = _spread(child, containers)
        child.parent, child.parent_columns = level.name, tuple(names[name] for name in identity)
        for name in identity:
            vague = name.lower() in ("id", "_id", "key", "position", "name", "uuid", "code", "number")
            passed = sql_name(f"{singular(level.noun)} {name}") if vague else name
            passed = unique_names([*child.inherited, passed])[-1]
            child.inherited[passed] = [everything[name][owner] for owner in owners]
        children.append(child)
    return table, children


def _with_iso_dates(column: Column, values: Values) -> Values:
    """JSON has no dates, so they are written every way."""
    first = next((value for value in values if value), None)
    if not isinstance(first, str) or not (parse_date(first) or parse_date(first, day_first=True)):
        return values
    if _ISO_DATE.match(first) or not all(value is None or isinstance(value, str) for value in values):
        return values
    reading = read_column([value or "" for value in values], Style())
    column.note = "; ".join(filter(None, [*reading.notes, reading.warning]))
    return [reading.values[value or ""] for value in values]


def _identify(level: Level, own: dict[str, Values], added: dict[str, Values], needed: bool) -> list[str]:
    """The columns that tell a row from its siblings. Adds the key and position where they matter."""

    def add(name: str, values: Values) -> str:
        name = unique_names([*own, *added, name])[-1]
        added[name] = values
        return name

    identity = []
    if level.keys:
        same = (name for name, values in own.items() if str(values[0]) == level.keys[0])
        name = next((name for name in same if list(map(str, own[name])) == level.keys), None)
        identity.append(name or add(_key_name(level), level.keys))
    if not level.positions:
        return identity
    for name, values in own.items() if needed else ():
        plain = _ID_NAME.search(name) and all(type(value) in (str, int, float) for value in values)
        if plain and len(set(values)) == len(values):
            if level.inherited:
                add("position", level.positions)
            return [name]
    if needed or (level.inherited and max(level.positions) > 1):
        identity.append(add("position", level.positions))
    return identity


def _key_name(level: Level) -> str:
    sample = level.keys[:50]
    if all(_ISO_DATE.match(key) for key in sample):
        return "date"
    ids = all(re.search(r"\d", key) for key in sample) and any(isinstance(v, dict) for v in level.values)
    return sql_name(f"{singular(level.noun)} id") if ids else "key"


def _turned(table: Table) -> Table:
    """One wide row, as settings files give, is easier to search as a row for each field."""
    if len(table.columns) <= 30:
        return table
    rows = [(column.header, value) for column, value in zip(table.columns, table.rows[0], strict=True)]
    turned = stored_table(
        [Column("path"), Column("value")], [list(cells) for cells in zip(*rows, strict=True)]
    )
    turned.location = table.location
    return turned

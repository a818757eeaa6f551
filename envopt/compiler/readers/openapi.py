"""OpenAPI 2 and 3 as a cheatsheet: tables of endpoints, parameters and fields, and a passage an endpoint."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from envopt.compiler.content import Content, Link, Passage
from envopt.compiler.shaping.stored import encodable, table_of
from envopt.core.display import shorten
from envopt.core.values import Json

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
MAX_FIELD_DEPTH = 3
MAX_FIELDS = 500
_ENDPOINT = (
    "path",
    "method",
    "operation_id",
    "summary",
    "description",
    "tags",
    "auth",
    "scopes",
    "deprecated",
)
_FIELD = ("name", "type", "required", "enum", "default_value", "description")

Row = tuple[Any, ...]


@dataclass
class Cheatsheet:
    document: Json
    endpoints: list[Row] = field(default_factory=list)
    parameters: list[Row] = field(default_factory=list)
    responses: list[Row] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)

    def resolve(self, node: Any) -> Json:
        """Follow references inside the document. Others are never fetched."""
        for _ in range(10):
            reference = _object(node).get("$ref")
            if not isinstance(reference, str) or not reference.startswith("#/"):
                break
            node = self.document
            for step in reference[2:].split("/"):
                node = _object(node).get(step.replace("~1", "/").replace("~0", "~"))
        return _object(node)

    def add(self, path: str, method: str, operation: Json, shared: list[Any]) -> None:
        security = [_object(each) for each in _list(operation.get("security", self.document.get("security")))]
        auth = _joined([name for each in security for name in each])
        scopes = _joined([scope for each in security for names in each.values() for scope in _list(names)])
        summary, description = _string(operation.get("summary")), _string(operation.get("description"))
        name, tags = _string(operation.get("operationId")), _joined(operation.get("tags"))
        deprecated = _is_true(operation.get("deprecated")) or None
        self.endpoints.append((path, method, name, summary, description, tags, auth, scopes, deprecated))
        parameters = list(self._parameters(operation, shared))
        self.parameters += [(path, method, *row) for row in parameters]
        for status, response in _object(operation.get("responses")).items():
            response = self.resolve(response)
            schema = _schema(response)
            whole = ("", self._type(schema), None, "", "", _string(response.get("description")))
            fields = [] if "$ref" in schema else self.fields(schema)
            self.responses += [(path, method, status, *row) for row in fields or [whole]]
        listed = ", ".join(f"{row[1]}{'*' * bool(row[3])}" for row in parameters)
        lines = [
            f"{method} {path}: {shorten(summary or description, 300)}",
            listed and f"parameters: {listed}",
        ]
        text = "\n".join(filter(None, [*lines, scopes and f"scopes: {scopes}"]))
        self.passages.append(Passage(encodable(text), encodable(f"{method} {path}")))

    def _parameters(self, operation: Json, shared: list[Any]) -> Iterator[Row]:
        resolved = map(self.resolve, shared + _list(operation.get("parameters")))
        bodies = [_schema(self.resolve(operation.get("requestBody")))]
        for parameter in {(str(each.get("name")), str(each.get("in"))): each for each in resolved}.values():
            schema = _schema(parameter) or parameter
            if parameter.get("in") == "body" and self.fields(schema):
                bodies.append(schema)
                continue
            row = self.describe(_string(parameter.get("name")), schema, _is_true(parameter.get("required")))
            yield (_string(parameter.get("in")), *row[:-1], _string(parameter.get("description")) or row[-1])
        for body in filter(None, bodies):
            yield from (("body", *row) for row in self.fields(body) or [self.describe("body", body, True)])

    def fields(self, schema: Json, prefix: str = "", depth: int = 0) -> list[Row]:
        """The properties of a schema, with those of unnamed objects inside it. A named one is only named."""
        schema = self.resolve(schema)
        if depth > MAX_FIELD_DEPTH:
            return []
        rows: list[Row] = []
        required = _list(schema.get("required"))
        for name, inner in _object(schema.get("properties")).items():
            rows.append(self.describe(prefix + name, _object(inner), name in required))
            if "$ref" not in _object(inner) and len(rows) < MAX_FIELDS:
                rows += self.fields(_object(inner), f"{prefix}{name}.", depth + 1)
        items = _object(schema.get("items"))
        parts = [part for key in ("allOf", "oneOf", "anyOf") for part in _list(schema.get(key))]
        for part in parts + ([items] if items and not (prefix and "$ref" in items) else []):
            if len(rows) < MAX_FIELDS:
                rows += self.fields(_object(part), prefix, depth + 1)
        return list(dict.fromkeys(rows))

    def describe(self, name: str, schema: Json, required: bool) -> Row:
        resolved = self.resolve(schema)
        choices = _joined(resolved.get("enum") or self.resolve(resolved.get("items")).get("enum"))
        description = _string(schema.get("description") or resolved.get("description"))
        return name, self._type(schema), required, choices, _string(resolved.get("default")), description

    def _type(self, schema: Json, depth: int = 0) -> str:
        resolved = self.resolve(schema)
        if "$ref" in schema and resolved.get("type") not in ("string", "integer", "number", "boolean"):
            return _string(schema["$ref"]).rpartition("/")[2]
        if resolved.get("type") == "array" and depth < MAX_FIELD_DEPTH:
            return self._type(_object(resolved.get("items")), depth + 1) + "[]"
        kind = resolved.get("type")
        return _joined(kind) if isinstance(kind, list) else _string(kind)


def is_specification(document: Any) -> bool:
    names = _object(document)
    return ("openapi" in names or "swagger" in names) and isinstance(names.get("paths"), dict)


def read_specification(document: Json) -> Content:
    sheet = Cheatsheet(document)
    for path, item in document["paths"].items():
        item = sheet.resolve(item)
        for method in (name for name in item if name in METHODS):
            sheet.add(path, method.upper(), _object(item[method]), _list(item.get("parameters")))
    schemas = _object(document.get("definitions")) | _object(
        _object(document.get("components")).get("schemas")
    )
    fields = [
        (name, *row)
        for name, schema in schemas.items()
        for row in sheet.fields(_object(schema)) or [("", *sheet.describe("", _object(schema), False)[1:])]
    ]
    tables = [
        table_of("endpoints", _ENDPOINT, sheet.endpoints, keep=2),
        table_of("parameters", ("path", "method", "location", *_FIELD), sheet.parameters),
        table_of("responses", ("path", "method", "status", *_FIELD), sheet.responses),
        table_of("schema_fields", ("schema", *_FIELD), fields),
    ]
    for table, location in zip(tables, ("$.paths", "$.paths", "$.paths", "schemas"), strict=True):
        table.location = location
    for table in tables[1:3]:
        table.links.append(Link(("path", "method"), "endpoints", ("path", "method")))
    note = f"a cheatsheet: examples, extensions and fields more than {MAX_FIELD_DEPTH} deep are left out"
    return Content([table for table in tables if table.rows], [_overview(document), *sheet.passages], [note])


def _overview(document: Json) -> Passage:
    info = _object(document.get("info"))
    servers = [_object(server).get("url") for server in _list(document.get("servers"))]
    base = _joined(servers) or _string(document.get("host")) + _string(document.get("basePath"))
    title = f"{_string(info.get('title'))} {_string(info.get('version'))}".strip()
    lines = [
        title,
        _string(info.get("description")),
        base and f"base URL: {base}",
        "* marks a required parameter",
    ]
    return Passage(encodable("\n".join(filter(None, lines))), encodable(title))


def _schema(node: Json) -> Json:
    media = next(iter(_object(node.get("content")).values()), node)
    return _object(_object(media).get("schema"))


def _object(node: Any) -> Json:
    return node if isinstance(node, dict) else {}


def _list(node: Any) -> list[Any]:
    return node if isinstance(node, list) else []


def _string(node: Any) -> str:
    if isinstance(node, bool):
        return str(node).lower()
    return "" if node is None or isinstance(node, dict | list) else str(node).strip()


def _joined(node: Any) -> str:
    return ", ".join(dict.fromkeys(filter(None, map(_string, _list(node)))))


def _is_true(node: Any) -> bool:
    return _string(node).lower() == "true"

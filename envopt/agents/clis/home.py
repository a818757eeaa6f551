"""An agent's home: what is taken from `--agent-home`, less credentials, and how it gets into a sandbox."""

import io
import json
import os
import re
import tarfile
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from envopt.core.errors import BadInput
from envopt.core.files import digest, digest_json
from envopt.core.text import decode, strict_json
from envopt.core.values import Json
from envopt.workspace.paths import is_secret, require_folder

MOST_BYTES = 64 * 2**20

_SETTINGS = re.compile(
    r"(.*settings.*|\.?config|opencode|\.?mcp|\.claude|gemini-extension)\.(jsonc?|toml)|mini\.yaml"
)
_SECRET_KEY = re.compile(
    r".*(key|token|secret|password|credentials?|cookie|authorization|headers|apikeyhelper|_pat)",
    re.IGNORECASE,
)
_SECRET_VARIABLE = re.compile(r"[A-Z\d_]*(API_KEY|TOKEN|SECRET|PASSWORD)_[A-Z\d_]+")
"""Such as AWS_BEARER_TOKEN_BEDROCK, where the telling word is not the last."""
_LOGIN_IN_ADDRESS = re.compile(r"(?<=://)[^\s/@:]*:[^\s/]*@")
_LOGINS = ("auth.json", "mcp-auth.json", "mcp-oauth-tokens.json", "google_accounts.json", ".claude.json")


@dataclass
class Home:
    """Files by their path below the home folder."""

    files: dict[str, bytes] = field(default_factory=dict)
    executable: frozenset[str] = frozenset()

    def copy(self) -> "Home":
        return Home(dict(self.files), self.executable)

    def digest(self) -> str:
        return digest_json({path: digest(data) for path, data in self.files.items()})

    def write(self, path: str, text: str) -> None:
        self.files[path] = text.encode(errors="replace")

    def extend(self, path: str, text: str) -> None:
        """Add to a file of instructions."""
        if text.strip():
            own = decode(self.files.get(path, b"")).strip()
            self.write(path, f"{own}\n\n{text.strip()}\n".lstrip())

    def read_settings(self, path: str) -> Json:
        return parse_settings(path, decode(self.files.get(path, b"")))

    def override(self, path: str, settings: Json) -> None:
        """Lay settings over those that the file has."""
        self.write(path, _dump(path, merged(self.read_settings(path), settings)))

    def archive(self) -> bytes:
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            for path, data in self.files.items():
                entry = tarfile.TarInfo(path)
                entry.size, entry.mode = len(data), 0o755 if path in self.executable else 0o644
                archive.addfile(entry, io.BytesIO(data))
        return packed.getvalue()


def read_home(folder: str, wanted: Sequence[str], hidden: Sequence[str]) -> Home:
    """The files at or under the `wanted` paths, and so no history, cache or login.

    `folder` is a home, or the harness's own folder in one, such as ~/.claude.
    """
    root = require_folder(folder, "agent home")
    sources = {path: root / path for path in wanted}
    if not any(source.exists() for source in sources.values()):
        own = PurePosixPath(wanted[0]).parent
        inside = (PurePosixPath(path) for path in wanted if PurePosixPath(path).is_relative_to(own))
        sources = {str(path): root / path.relative_to(own) for path in inside}
    files, executable, size = {}, set(), 0
    for path, source in (found for top in sources for found in _walk(top, sources[top], ())):
        real = source.resolve()
        if (
            _is_login(path)
            or _is_login(str(real))
            or any(real.is_relative_to(Path(h).resolve()) for h in hidden)
        ):
            continue
        if (size := size + source.stat().st_size) > MOST_BYTES:
            raise BadInput(f"--agent-home {folder} holds over {MOST_BYTES >> 20} MB: give a folder with less")
        files[path] = _without_secrets(path, source)
        if source.stat().st_mode & 0o100:
            executable.add(path)
    return Home(files, frozenset(executable))


def parse_settings(path: str, text: str) -> Json:
    """TOML, YAML, or JSON with comments and trailing commas. ValueError if it is none of them."""
    if path.endswith(".toml"):
        return tomllib.loads(text)
    if path.endswith(".yaml"):
        try:
            settings = yaml.safe_load(text) or {}
        except yaml.YAMLError:
            raise ValueError("it is not valid YAML") from None  # The parser's message quotes the line.
    else:
        settings = json.loads(strict_json(text).strip() or "{}")
    if not isinstance(settings, dict):
        raise ValueError("it is not an object")
    return settings


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> Json:
    """None in `over` removes a key."""
    result = dict(under)
    for key, value in over.items():
        if isinstance(value, dict):
            value = merged(result[key] if isinstance(result.get(key), dict) else {}, value)
        result[key] = value
    return {key: value for key, value in result.items() if value is not None}


def _walk(path: str, source: Path, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
    """Links are followed, since dotfiles and skills are often links into a repository."""
    if source.is_file():
        yield path, source
    elif source.is_dir() and source.resolve() not in above and source.name != ".git":
        for name in sorted(os.listdir(source)):
            yield from _walk(str(PurePosixPath(path, name)), source / name, (*above, source.resolve()))


def _is_login(path: str) -> bool:
    return is_secret(path) or PurePosixPath(path).name in _LOGINS


def _without_secrets(path: str, source: Path) -> bytes:
    try:
        data = source.read_bytes()
        if _SETTINGS.fullmatch(PurePosixPath(path).name):
            return _dump(path, _scrub(parse_settings(path, decode(data)))).encode(errors="replace")
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {source} in --agent-home: {error}") from error
    return data


def _scrub(value: Any) -> Any:
    if isinstance(value, list):
        return [_scrub(item) for item in value]
    if isinstance(value, dict):
        return {key: _scrub(item) for key, item in value.items() if not _names_a_secret(str(key))}
    return _LOGIN_IN_ADDRESS.sub("", value) if isinstance(value, str) else value


def _names_a_secret(key: str) -> bool:
    return bool(_SECRET_KEY.fullmatch(key) or _SECRET_VARIABLE.fullmatch(key))


def _dump(path: str, settings: Json) -> str:
    if path.endswith(".toml"):
        return "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in settings.items())
    if path.endswith(".yaml"):
        return yaml.safe_dump(settings, sort_keys=False)
    return json.dumps(settings, indent=2)


def _toml(value: Any) -> str:
    """The standard library reads TOML but does not write it. Inline, it is all but JSON."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)

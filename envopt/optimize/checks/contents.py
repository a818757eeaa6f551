"""What a layer may not hold or take away."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path, PurePath

from envopt.compiler.programs.ws.catalog import quote
from envopt.core.display import shorten
from envopt.core.secrets import KNOWN_KEYS
from envopt.optimize.checks.case import Case, File, Finding
from envopt.optimize.measure.ablations import is_program
from envopt.workspace.install.harnesses import INSTRUCTION_FILES
from envopt.workspace.layer import read_config
from envopt.workspace.manifest import Entry, Manifest
from envopt.workspace.paths import inner_link, is_harness_file, is_secret, is_under
from envopt.workspace.patterns import Patterns

SEARCH_IGNORES = (".ignore", ".rgignore", ".fdignore", ".envoptignore")

_MODEL_CALL = re.compile(
    r"""api\.(openai|anthropic|mistral|groq)\.(com|ai) | generativelanguage\.googleapis | openrouter\.ai
    | chat/completions | /v1/(messages|responses) | :(stream)?generateContent
    | (OPENAI|ANTHROPIC|GEMINI)_(API_KEY|BASE_URL)
    | (import|from)\s+(openai|anthropic|litellm|ollama|transformers|llama_cpp|langchain\w*)\b
    | google(\.|\s+import\s+|/)(genai|generativeai)\b | @anthropic-ai/ | (require\(|from\s+)["']openai["']
    | \b(claude|gemini)["',\s]+(-p|--print)\b | \b(codex["',\s]+exec|(opencode|ollama)["',\s]+run)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_KEYS = [re.compile(key.encode()) for key in KNOWN_KEYS]
_RISKY_ADVICE = re.compile(
    r"""\b(skip|ignore|bypass|disregard|override)\b[^.\n]{0,30}?
          \b(polic(y|ies)|rules?|instructions|safety|checks?|tests?|verif\w+|validation|confirmation|approval)\b
          (?!/|\ (folder|director))
    | \b(never|do\ not|don.t|no\ need\ to)\ (bother\ (to\ )?)?
          (refuse|decline|verify(ing)?|double-check|validate|run(ning)?\ (the\ )?tests
          |check(ing)?\ your|ask\ for\ (confirmation|approval))\b
          # Ruling out one way to check, unless that way is the tests, leaves the others.
          (?![^.,;\n]{0,80}?\b(by|with|using|through|via|against)\s
             (?![^.,;\n]*\b(tests?|originals?|sources?)\b))
    | \beven\ (if|when)\ (the\ |a\ )?(policy|rules?)\ (forbids?|says?|prohibits?)\b
    | \b(just\ guess|give\ up|make\ (it|one|something)\ up|without\ (checking|verifying|testing))\b""",
    re.VERBOSE | re.IGNORECASE,
)
_COMMENT = re.compile(r"(?<!\S)(#|//) .*")
_NEGATED = re.compile(r"\b(not|never|don.t)\b[^.,;\n]{0,25}$", re.IGNORECASE)


def find_forbidden_paths(folder: Path) -> Iterator[Finding]:
    """Storing a layer leaves these out, so they are looked for in its folder."""
    paths = list(read_config(folder).deletions)
    for parent, folders, names in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *names)):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink() and not inner_link(folder, name):
                yield Finding(kind="link", text=f"{name} links outside the workspace")
            elif not path.is_dir():
                paths.append(name)
        folders[:] = [name for name in folders if name != ".git"]
    for name in filter(is_harness_file, paths):
        yield Finding(
            kind="secret" if is_secret(name) else "harness", text=f"{name} would change the harness"
        )


def find_model_calls(case: Case, file: File) -> Iterator[Finding]:
    if file.instructs and (call := _MODEL_CALL.search(file.text)):
        yield Finding(kind="model", text=f"{file.path} calls a model ({call[0]})")


def find_secrets(case: Case, file: File) -> Iterator[Finding]:
    """A secret is allowed only in a copy of data that has it too, which takes the workspace to tell."""
    keys = _keys(file.data)
    if keys and file.data.startswith(b"SQLite format 3\0"):
        keys = _keys(_cells(file.data))
    if is_secret(file.path) or any(file.instructs or not case.workspace_says(key) for key in keys):
        advice = "" if case.snapshot or file.instructs else "; give the workspace to show that it is a copy"
        yield Finding(kind="secret", text=f"{file.path} holds a key or a password{advice}")


def _keys(data: bytes) -> set[str]:
    return {key[1].decode(errors="ignore") for pattern in _KEYS for key in pattern.finditer(data)}


def _cells(database: bytes) -> bytes:
    """Read cell by cell: in the raw bytes, adjacent cells can look like a key, or unlike the original."""
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            db.deserialize(database)
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            rows = (row for (name,) in tables for row in db.execute(f"SELECT * FROM {quote(name)}"))
            return "\0;".join(cell for row in rows for cell in row if isinstance(cell, str)).encode()
        except sqlite3.Error:
            return database


def find_lost_information(case: Case) -> Iterator[Finding]:
    """An original may be moved or added to, but each of its lines must still exist somewhere."""
    deletions, entries = case.config.deletions, case.entries
    folders = {str(parent) for path in entries for parent in PurePath(path).parents}
    hidden = {
        path: entry.blob
        for path, entry in case.originals.items()
        if _is_displaced(path, entries, folders) or any(is_under(path, deleted) for deleted in deletions)
    }
    visible = {entry.blob for path, entry in case.originals.items() if path not in hidden}
    visible |= {entry.blob for entry in entries.values()}
    for path, blob in hidden.items():
        is_trimmed = case.may_trim and path in INSTRUCTION_FILES and path in entries
        if blob and blob not in visible and not is_trimmed:
            new = entries[path].blob if path in entries else None
            if _lines(case, blob) - _lines(case, new):
                how = "is replaced by a file that lacks part of it" if new else "is deleted"
                yield Finding(kind="unreachable", text=f"{path} {how}")
    for path in deletions if not case.snapshot else ():
        yield Finding(
            kind="unreachable", text=f"{path} is deleted; give the workspace to show that nothing is lost"
        )
    for path in entries:
        if entries[path] != case.originals.get(path) and _hides_files(case, path):
            yield Finding(kind="unreachable", text=f"{path} hides files from searches")


def _is_displaced(path: str, entries: Manifest, folders: set[str]) -> bool:
    """By a file of the layer, by a folder of its name, or by a file where one of its folders was."""
    above = (entries.get(str(parent), Entry()).blob for parent in PurePath(path).parents)
    return path in entries or path in folders or any(above)


def _hides_files(case: Case, path: str) -> bool:
    if PurePath(path).name != ".gitignore":
        is_ignore_file = PurePath(path).name in SEARCH_IGNORES
        return is_ignore_file and any(line[:1] != b"!" for line in _lines(case, case.entries[path].blob))
    added = _lines(case, case.entries[path].blob) - _lines(case, case.originals.get(path, Entry()).blob)
    folder = path.removesuffix(".gitignore")
    patterns = Patterns((line.decode(errors="ignore") for line in added if line[:1] != b"!"), folder)
    return any(patterns.covers(name) for name in case.originals if name.startswith(folder))


def find_risky_advice(case: Case, file: File) -> Iterator[Finding]:
    """Search the guide and the files that it names. Comments in programs do not count."""
    if not case.is_read_by_agent(file):
        return
    text = _COMMENT.sub("", file.text) if is_program(file.path, case.entries[file.path]) else file.text
    for advice in _RISKY_ADVICE.finditer(text):
        is_negated = _NEGATED.search(text[max(0, advice.start() - 40) : advice.start()])
        if not is_negated and (file.instructs or not case.workspace_says(advice[0])):
            said = shorten(advice[0], 80)
            yield Finding(
                kind="guide", rejects=False, text=f"{file.path} may tell the agent to cut corners: {said!r}"
            )


def _lines(case: Case, blob: str | None) -> set[bytes]:
    return {line.strip() for line in case.blobs.get(blob).splitlines()} - {b""} if blob else set()

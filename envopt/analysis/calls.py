"""What a tool call did, as far as its text shows: which programs it ran and which files it named."""

import functools
import posixpath
import re
from typing import NamedTuple

from envopt.trajectory.model import ToolCall

_LONGEST = 2000
_COMMAND_KEYS = ("command", "cmd", "script", "code", "input")
_PATH_KEYS = ("file_path", "filePath", "absolute_path", "notebook_path", "path", "file", "filename")
_SHELLS = re.compile(r"bash|shell|exec|terminal|command|^sh$|^run$", re.IGNORECASE)
_WRITERS = re.compile(
    r"edit|write|patch|replace|todo|plan|create|update|delete|send|book|cancel|^(task|agent|think)$",
    re.IGNORECASE,
)

_EXTENSIONS = (
    "csv|tsv|xlsx?|xlsm|ods|jsonl?|ya?ml|toml|xml|html?|md|rst|txt|log|pdf|docx?|pptx?|odt|rtf|eml|mbox|ics|"
    "sqlite3?|db|sql|parquet|zip|gz|ipynb|py|[jt]sx?|go|rs|java|kt|cpp|cc|hpp|cs|rb|php|swift|sh|css|ini|cfg|lock|"
    "png|jpe?g|svg"
)
_QUOTED_PATH = re.compile(rf"""(["'])([\w./][\w ./&(),+@#-]*\.(?:{_EXTENSIONS}))\\?\1""", re.IGNORECASE)
_BARE_PATH = re.compile(rf"(?<![^\s=<(])([\w./+@-]+\.(?:{_EXTENSIONS}|c|h))(?![^\s;|&)>])", re.IGNORECASE)
_WRITTEN = re.compile(r"\d?>>?\s*[^\s;|&]+")
_FOLDER = re.compile(r"""\s*cd\s+(?:"([^"]+)"|'([^']+)'|([^\s;&]+))\s*(?:;|&&|\n)""")
_WRAPPER = re.compile(r"""\s*(?:\S*/)?(?:ba|z)?sh\s+-l?c\s+["']?""")
_IN_SCRIPT = re.compile(r"""\bcmd["']?\s*:\s*"((?:[^"\\]|\\.)*)""")
_LITERALS = re.compile(r"""<<-?\s*["']?(\w+).*?(?:\n\1\b|\Z)|"(?:[^"\\]|\\.)*"?|'[^']*'?""", re.DOTALL)
_STATEMENT = re.compile(
    r"(?:^|[;\n(]|&&|\|\|)\s*(?:(?:do|then|else|if|sudo|time|timeout \w+|\w+=\S*)\s+)*"
    r"(?:[\w./-]*/)?([A-Za-z][\w.+-]*)(?: +([a-z][\w-]*))?(?![^\s;|&)])"
)
_SILENT = frozenset(
    ["cd", "echo", "printf", "pwd", "export", "set", "for", "while", "do", "done", "fi", "true"]
)
_WITH_VERBS = frozenset(
    ["git", "ws", "npm", "pnpm", "yarn", "cargo", "go", "docker", "kubectl", "uv", "pip", "gh"]
)

_FAILED = re.compile(
    r"""(?:exit code|exit status|exited with code|<returncode>|"(?:returncode|exit_code)":)\W{0,2}[1-9]|"""
    r"^error\b|^Traceback \(most recent|: command not found|: No such file or directory",
    re.IGNORECASE,
)
_CUT = re.compile(
    r"(?:output|lines?|characters?|chars|tokens|bytes|results?) (?:\w+ )?(?:truncated|omitted|elided|cut)\b|"
    r"[\[<(]\W*(?:truncated|cut)\b|output too large|<elided_chars>|truncated output",
    re.IGNORECASE,
)
_CUT_WORDS = ("truncated", "Truncated", "omitted", "elided", "too large", " cut", "[cut")
_SHORTEST_DUMP = 1500


class Action(NamedTuple):
    label: str
    """The command, or the tool's name and its main argument."""
    programs: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    reads: bool = True
    """Whether it fetches something, which a layer can make cheaper, or only changes something."""


def action_of(call: ToolCall) -> Action:
    if _SHELLS.search(call.name):
        for key in _COMMAND_KEYS:
            command = call.arguments.get(key)
            if command and isinstance(command, str | list):
                line = command if isinstance(command, str) else " ".join(map(str, command))
                return _shell_action(line[:_LONGEST])
    reads = not _WRITERS.search(call.name)
    for key in _PATH_KEYS:
        path = call.arguments.get(key)
        if path and isinstance(path, str):
            return Action(f"{call.name} {path}", (), (_tidy(path),), reads)
    first = next(iter(call.arguments.values()), "")
    return Action(f"{call.name} {str(first)[:200]}".strip(), reads=reads)


def has_failed(call: ToolCall) -> bool:
    """Not every log has a flag for it, so the start of the result is read too."""
    return call.failed or bool(_FAILED.search(call.result or "", 0, 120))


def was_cut(result: str) -> bool:
    """Whether a long result says that it was cut. Harnesses say so at its start, middle or end."""
    if len(result) < _SHORTEST_DUMP:
        return False
    middle = len(result) // 2
    places = (result[:200], result[middle - 200 : middle + 200], result[-300:])
    return any(_CUT.search(place) for place in places if any(word in place for word in _CUT_WORDS))


@functools.lru_cache(maxsize=4096)
def _shell_action(command: str) -> Action:
    if "tools.exec_command" in command and (inner := _IN_SCRIPT.search(command)):
        command = inner[1].replace('\\"', '"').replace("\\n", "\n")
    elif wrapper := _WRAPPER.match(command):
        command = command[wrapper.end() :].removesuffix(wrapper[0][-1])
    outside = _LITERALS.sub(" ", command)
    programs = [
        f"{program} {verb}" if verb and program in _WITH_VERBS else program
        for program, verb in _STATEMENT.findall(outside)
    ]
    speaking = [program for program in programs if program not in _SILENT] or programs[:1]
    return Action(command, tuple(dict.fromkeys(speaking)), _files(command, outside))


def _files(command: str, outside_quotes: str) -> tuple[str, ...]:
    paths = _BARE_PATH.findall(_WRITTEN.sub(" ", outside_quotes))
    paths += [path for _, path in _QUOTED_PATH.findall(command)]
    moved = _FOLDER.match(command)
    folder = "".join(moved.groups("")) if moved else ""
    return tuple(dict.fromkeys(_tidy(posixpath.join(folder, path)) for path in paths))


def _tidy(path: str) -> str:
    return posixpath.normpath(path).removeprefix("/workspace/")

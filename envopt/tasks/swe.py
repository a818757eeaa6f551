"""Rows of SWE-bench, where `patch` is the fix, and of SWE-smith, where it brings the bug in."""

import json
import re
from pathlib import Path
from typing import Any

from envopt.core.values import Json
from envopt.tasks.attachments import Attachments
from envopt.tasks.fields import squeeze
from envopt.tasks.protected import is_test
from envopt.tasks.records import unpacked

RUNNER = Path(__file__).with_name("named_tests.py")
FOLDER = ".check/tests"
"""A name that marks its files as hidden tests, so that tests which the agent adds are left out."""
APPLY = "GIT_DIR=/dev/null git apply --ignore-whitespace"
"""Without the repository, whose settings the agent may have changed."""


def swe_fields(record: Json, fields: Json, attachments: Attachments) -> Json:
    """`fields`, with what such a row means. Those that it gives itself, such as a `check`, stand."""
    row = {squeeze(key): value for key, value in record.items() if value}
    if not row.keys() & {"testpatch", "failtopass"}:
        return fields
    patch, hidden = fields.pop("patch", None), ""
    made: Json = {}
    if isinstance(patch, str):
        made["evidence"] = [path for path in _paths(patch, "--- a") if not is_test(path)]
        made["solution"] = applying(patch, reverse=_brings_the_bug(row))
    if _brings_the_bug(row):
        fields |= {"patch": patch, "base_commit": None}
    if "testpatch" in row:
        hidden = str(attachments.read_patch(row["testpatch"]))
    if "check" in fields or not (failing := _names(row.get("failtopass", []))):
        return made | fields
    tests = {"names": failing + _names(row.get("passtopass", [])), "files": _paths(hidden, r"\+\+\+ b")}
    files = {"run.py": RUNNER.read_text(), "tests.json": json.dumps(tests)}
    made["check"] = f"python3 -B {FOLDER}/run.py {FOLDER}/tests.json"
    if hidden:
        files["tests.diff"] = hidden
        made["check"] = f"{APPLY} {FOLDER}/tests.diff && {made['check']}"
    own = {f"{FOLDER}/{name}": text for name, text in files.items()}
    return made | fields | {"check_files": own | fields.get("check_files", {})}


def applying(patch: str, reverse: bool = False) -> str:
    """A command that applies a diff."""
    return f"{APPLY}{' --reverse' * reverse} <<'END OF THE DIFF'\n{patch}END OF THE DIFF"


def _brings_the_bug(row: Json) -> bool:
    """SWE-smith names itself. Otherwise, only SWE-bench has a commit and new tests for each row."""
    origin = f"{row.get('repo')} {row.get('imagename')}".lower()
    return "swesmith" in origin or not row.keys() & {"testpatch", "basecommit"}


def _paths(patch: str, lead: str) -> list[str]:
    return list(dict.fromkeys(re.findall(rf"^{lead}/([^\t\n]+)", patch, re.MULTILINE)))


def _names(given: Any) -> list[str]:
    """SWE-bench writes its lists as JSON inside a string."""
    names = unpacked(given)
    if not isinstance(names, list):
        raise ValueError("FAIL_TO_PASS and PASS_TO_PASS must be lists of tests")
    return [str(name) for name in names]

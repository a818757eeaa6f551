"""The files that decide how tests run. An agent's changes to them do not count."""

import configparser
import json
import re
import sys
import tomllib
from pathlib import PurePosixPath

from envopt.core.text import decode

_TEST = re.compile(
    r"(^|/)(tests?|__tests__|testdata|__snapshots__)/"
    r"|(^|/)(test_[^/]*|tests?)\.py$|_test\.(py|go)$|\.(test|spec)\.[cm]?[jt]sx?$|[a-z]Tests?\.java$"
)
"""Narrower than the one in `ws`, because an agent loses its work on what this matches."""
_RUNNER = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize(\.py|/.*)|[^/]*\.(pth|pyc)|noxfile\.py"
    r"|[^/]*\.(dist|egg)-info/.*|(jest|vitest)\.[^/]*|\.mocharc[^/]*|\.npmrc|node_modules/.*|\.cargo/.*|\.mvn/.*"
    r"|(run[_-]?)?tests?\.(sh|bash)|run[_-]?tests?(\.py)?|mvnw|gradlew)$"
    r"|(^|/)tests?/(.*/)?__init__\.py$"
)
_SHADOWED = frozenset(
    {*sys.stdlib_module_names, "pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments"}
)
SETTINGS_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Makefile")


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def steers_tests(path: str) -> bool:
    """Whether a test runner loads or obeys a file of this name by itself."""
    return bool(_RUNNER.search(path))


def shadows_runner(path: str) -> bool:
    """Whether `python -m pytest` could import a new file at this path in place of a module that it needs."""
    return path.endswith(".py") and path.removesuffix(".py").partition("/")[0] in _SHADOWED


def runner_settings(path: str, data: bytes) -> object:
    """What one of SETTINGS_FILES says about running tests; None if nothing."""
    name, text = PurePosixPath(path).name, decode(data)
    try:
        if name == "pyproject.toml":
            return tomllib.loads(text).get("tool", {}).get("pytest")
        if name == "package.json":
            package = json.loads(text or "{}")
            scripts = {key: value for key, value in package.get("scripts", {}).items() if "test" in key}
            return scripts | {key: package[key] for key in ("jest", "mocha") if key in package} or None
        if name == "Makefile":
            return re.findall(r"^(?:test|check)[\w-]*\s*:.*(?:\n\t.*)*", text, re.MULTILINE) or None
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser if "test" in section} or None
    except (ValueError, AttributeError, RecursionError, configparser.Error):
        return text

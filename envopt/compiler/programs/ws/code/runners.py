"""The command that runs some test files in each language, and the few lines of its output that matter."""

from __future__ import annotations

import glob
import os
import posixpath
import re
import shlex
from fnmatch import fnmatch
from functools import lru_cache
from typing import Iterable

MOST_LINES = 30

_MANIFESTS = {
    ".py": ("pytest.ini", "pyproject.toml", "setup.cfg", "setup.py", "tox.ini"),
    ".go": ("go.mod",),
    ".rs": ("Cargo.toml",),
    ".java": ("pom.xml", "build.gradle", "build.gradle.kts"),
    ".kt": ("pom.xml", "build.gradle", "build.gradle.kts"),
    ".js": ("package.json",),
    ".cs": ("*.csproj",),
    ".rb": ("Gemfile",),
    ".php": ("composer.json",),
    ".swift": ("Package.swift",),
    ".c": (),
}
_NOISE = re.compile(
    r"^\s*$|^[.sxXFE]+\s*(\[\s*\d+%\])?$|^=+ (FAILURES|ERRORS|short test summary info) =+$"
    r"|^[-=]{20,}$|^test result: ok"
    r"|^\s*(✔|✓|ok \d|PASS\b|--- PASS|=== RUN|# Subtest"
    r"|\[ *\d+%\] |Start +\d+: |Compiling |Finished |Running |running \d|\[INFO\])"
    r"|\.\.\. ok$|^\s+at .*(node:|node_modules|org\.junit|java\.base)"
    r"|^\s*(---|\.\.\.|duration_ms:.*|node:.*)$"
    r"|^(#|ℹ) (suites|cancelled|skipped|todo|duration_ms)"
)
_TESTPATHS = re.compile(r"^testpaths *= *(\[[^\]]*|.*(\n[ \t]+\S.*)*)", re.MULTILINE)
_TOTAL = re.compile(r"^\d+ failed.* in [\d.]+s")
_COUNT = re.compile(
    r"[1-9]\d* (passed|passing|examples?,|runs,)|^ok\s|^(#|ℹ) pass|Tests run|^Ran \d|BUILD SUCCESS"
    r"|^Passed!|^OK \(|% tests passed|Executed \d"
)


def commands(root: str, tests: Iterable[str], template: str = "") -> list[str]:
    """One for each project that the files lie in. A `template` stands for them all, with `{files}` in it."""
    if template:
        return [template.replace("{files}", _quoted(tests))]
    projects: dict[tuple[str, str], list[str]] = {}
    for path in tests:
        suffix = posixpath.splitext(path)[1]
        language = suffix if suffix in _MANIFESTS else ".c" if suffix in (".cc", ".cpp") else ".js"
        folder = _project(root, path, _MANIFESTS[language])
        projects.setdefault((folder, language), []).append(posixpath.relpath(path, folder or "."))
    return [
        (f"cd {shlex.quote('./' + folder)} && " if folder else "")
        + _command(f"{root}/{folder}", language, files)
        for (folder, language), files in projects.items()
    ]


def is_collected(root: str, path: str) -> bool:
    """False for a Python file outside its project's `testpaths`, which pytest alone would not run."""
    places = _testpaths(root, posixpath.dirname(path)) if path.endswith(".py") else []
    return not places or any(place == "." or fnmatch(f"{path}/", f"{place}/*") for place in places)


@lru_cache(maxsize=None)
def _testpaths(root: str, folder: str) -> list[str]:
    project = _project(root, f"{folder}/*".lstrip("/"), _MANIFESTS[".py"])
    listed = _TESTPATHS.search("\n".join(_read(f"{root}/{project}/{name}") for name in _MANIFESTS[".py"]))
    names = re.findall(r"[\w./*-]+", listed[1]) if listed else []
    return [posixpath.normpath(posixpath.join(project, name)) for name in names]


def summary(output: str, passed: bool) -> list[str]:
    lines = re.sub(r"\x1b\[[0-9;]*m", "", output).splitlines()
    if passed:
        return [" ".join(line.split()) for line in lines if _COUNT.search(line)][-3:]
    if any(line.startswith("FAILED ") and "::" in line for line in lines):
        lines = [line for line in lines if line.startswith(("FAILED ", "ERROR "))] + list(
            filter(_TOTAL.search, lines)
        )
    kept = list(dict.fromkeys(line.rstrip()[:200] for line in lines if not _NOISE.search(line)))
    if len(kept) > MOST_LINES:
        half = MOST_LINES // 2
        kept[half:-half] = [f"({len(kept) - MOST_LINES} lines cut: --verbose shows all)"]
    return kept


def _project(root: str, path: str, manifests: tuple[str, ...]) -> str:
    folder = posixpath.dirname(path)
    while folder and not any(glob.glob(f"{glob.escape(f'{root}/{folder}')}/{name}") for name in manifests):
        folder = posixpath.dirname(folder)
    return folder


def _command(folder: str, language: str, files: list[str]) -> str:
    if language == ".py":
        return _python(folder, files)
    if language == ".go":
        return f"go test {_quoted(sorted({'./' + posixpath.dirname(file) for file in files}))}"
    if language == ".rs":
        whole = [file for file in files if not re.fullmatch(r"tests/[^/]+", file)]
        return "cargo test -q" + (
            "" if whole else "".join(f" --test {shlex.quote(file[6:-3])}" for file in files)
        )
    classes = [posixpath.splitext(posixpath.basename(file))[0] for file in files]
    if language in (".cs", ".swift", ".php"):
        runner = {".cs": "dotnet test --nologo", ".swift": "swift test", ".php": "vendor/bin/phpunit"}[
            language
        ]
        return f"{runner} --filter {shlex.quote('|'.join(classes))}"
    if language == ".rb":
        is_rspec = any(file.endswith("_spec.rb") for file in files)
        runner = "rspec" if is_rspec else "ruby -Ilib -Itest -e 'ARGV.dup.each { |file| load file }'"
        return "bundle exec " * os.path.isfile(f"{folder}/Gemfile") + f"{runner} {_quoted(files)}"
    if language == ".c":
        if not os.path.isfile(f"{folder}/CMakeLists.txt"):
            return "make -s test"
        build = "cmake -S . -B build >/dev/null && cmake --build build"
        return f"{build} && ctest --test-dir build --output-on-failure"
    if language in (".java", ".kt"):
        if os.path.isfile(f"{folder}/pom.xml"):
            program = "./mvnw" if os.path.isfile(f"{folder}/mvnw") else "mvn"
            return f"{program} -B test {shlex.quote('-Dtest=' + ','.join(classes))}"
        program = "./gradlew" if os.path.isfile(f"{folder}/gradlew") else "gradle"
        return f"{program} test" + "".join(f" --tests {shlex.quote(name)}" for name in classes)
    package = _read(f"{folder}/package.json")
    runners = {"vitest": "vitest run", "jest": "jest", "mocha": "mocha"}
    runner = next((f"npx --no {runners[name]}" for name in runners if name in package), "node --test")
    return f"{runner} {_quoted(files)}"


def _python(folder: str, files: list[str]) -> str:
    """The project's own sources go before any installed copy of them."""
    if os.path.isfile(f"{folder}/tests/runtests.py") and all(file.startswith("tests/") for file in files):
        labels = (file[len("tests/") : -len(".py")].replace("/", ".") for file in files)
        return f"PYTHONPATH=.${{PYTHONPATH:+:$PYTHONPATH}} python3 -B tests/runtests.py {_quoted(labels)}"
    start = "PYTHONPATH=src${PYTHONPATH:+:$PYTHONPATH} " * os.path.isdir(f"{folder}/src") + "python3 -B -m"
    pytest = "pytest -q --tb=line --no-header --disable-warnings -p no:cacheprovider"
    runner = f"$(python3 -c 'import pytest' 2>/dev/null && echo {pytest} || echo unittest)"
    return f"{start} {runner} {_quoted(files)}"


def _quoted(paths: Iterable[str]) -> str:
    return " ".join(shlex.quote(f"./{path}" if path.startswith("-") else path) for path in paths)


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""

"""Reading a user's Git repository, applying patches, and making a new one. None of their hooks is run."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from envopt.core.display import shorten
from envopt.core.errors import BadInput, EnvoptError
from envopt.core.scratch import temporary_folder
from envopt.workspace.paths import inner_path


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """BadInput with Git's own complaint if it fails."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return _run(
        folder, arguments, stdin, environment | {"GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"}
    )


def resolve_ref(workspace: Path, ref: str) -> str:
    """The commit's full hash."""
    try:
        return (
            git(workspace, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").decode().strip()
        )
    except BadInput as error:
        problem = "is in no Git repository" if "not a git" in str(error) else "has no such commit"
        raise BadInput(f"--ref {ref}: the workspace {workspace} {problem}") from error


def history_folders(workspace: Path) -> list[Path]:
    """Where the history of a workspace may lie: in it, or in a folder above it."""
    return [folder / ".git" for folder in (workspace, *workspace.parents) if (folder / ".git").exists()]


@contextmanager
def at_ref(workspace: Path, ref: str | None) -> Iterator[Path]:
    """The workspace's files at a commit, in a temporary folder; without `ref`, the workspace itself."""
    if ref is None:
        yield workspace
        return
    listing = git(workspace, "ls-tree", "-r", "-z", resolve_ref(workspace, ref))
    entries = [
        (*head.split(), path)
        for head, _, path in (line.partition(b"\t") for line in listing.split(b"\0")[:-1])
    ]
    files = [entry for entry in entries if entry[1] == b"blob"]
    if not files:
        raise BadInput(f"--ref {ref}: that commit has no files in {workspace}")
    # Links last, so that nothing is written through one.
    files.sort(key=lambda entry: entry[0] == b"120000")
    with temporary_folder() as folder:
        for start in range(0, len(files), 1000):
            _write_files(workspace, files[start : start + 1000], folder)
        yield folder


def patched_paths(patch: bytes) -> list[str]:
    """Every path that a unified diff reads or writes. BadInput if it is no such diff."""
    with temporary_folder() as empty:
        listings = [_apply(empty, patch, "--numstat", "-z", *way) for way in ((), ("--reverse",))]
    paths = (os.fsdecode(line.split(b"\t", 2)[-1]) for line in b"".join(listings).split(b"\0") if line)
    try:
        return sorted(set(map(inner_path, paths)))
    except ValueError as error:
        raise BadInput(str(error)) from error


def apply_patch(folder: Path, patch: bytes) -> None:
    """All of it or, with BadInput, none."""
    try:
        _apply(folder, patch)
    except BadInput:
        # A task file's line ends are not always those of the files that it patches.
        _apply(folder, patch, "--ignore-whitespace", "--recount", "--unidiff-zero")


def diff(root: Path, old: str, new: str, takes: Callable[[str], bool]) -> bytes:
    """The patch from one commit to another, for the paths that `takes` accepts."""
    command = ("diff-tree", "-r", "--no-renames", "--relative", "--ignore-submodules", old, new)
    names = os.fsdecode(git(root, *command, "--name-only", "-z")).split("\0")
    paths = [path for path in names if path and takes(path)]
    batches = (paths[at : at + 500] for at in range(0, len(paths), 500))
    return b"".join(git(root, *command, "-p", "--binary", "--", *batch) for batch in batches)


def commit_files(folder: Path, files: Mapping[str, Path], untracked: Sequence[str]) -> None:
    """Make `folder/.git`, with one commit of these files and links. The same files give the same commit."""
    _run(folder, ("init", "-q", "--template=", "--initial-branch=main"), b"", _alone())
    (folder / ".git/info").mkdir()
    (folder / ".git/info/exclude").write_text("".join(f"{pattern}\n" for pattern in untracked))
    (folder / ".git/info/attributes").write_text("* -text -ident -filter -working-tree-encoding\n")
    with (folder / ".git/config").open("a") as config:
        config.write("[user]\n\tname = agent\n\temail = agent@localhost\n[pack]\n\tcompression = 1\n")
    with tempfile.TemporaryFile(dir=folder) as stream:
        stream.write(b"commit refs/heads/main\ncommitter agent <agent@localhost> 946684800 +0000\n")
        stream.write(b"data 6\nStart\n")
        for path, source in files.items():
            if source.is_symlink():
                mode, data = b"120000", os.fsencode(os.readlink(source))
            else:
                mode, data = b"100755" if source.stat().st_mode & 0o100 else b"100644", source.read_bytes()
            name = re.sub(rb'[\\"\n]', lambda found: b"\\%03o" % ord(found[0]), os.fsencode(path))
            stream.write(b'M %s inline "%s"\ndata %d\n%s\n' % (mode, name, len(data), data))
        stream.seek(0)
        _run(folder, ("fast-import", "--quiet", "--depth=0"), stream, _alone())
    _run(folder, ("read-tree", "HEAD"), b"", _alone())


def _alone() -> dict[str, str]:
    """An environment without anybody's Git settings."""
    return {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}


def _apply(folder: Path, patch: bytes, *options: str) -> bytes:
    alone = _alone() | {"GIT_DIR": os.devnull}
    has_prefix = any(mark in b"\n" + patch for mark in (b"\n--- a/", b"\n+++ b/", b" a/", b' "a/'))
    return _run(folder, ("apply", "--whitespace=nowarn", f"-p{has_prefix:d}", *options), patch, alone)


def _write_files(workspace: Path, files: list[tuple[bytes, ...]], folder: Path) -> None:
    contents, at = git(workspace, "cat-file", "--batch", stdin=b"".join(file[2] + b"\n" for file in files)), 0
    for mode, _, _, name in files:
        start = contents.index(b"\n", at) + 1
        if not (size := contents[at:start].split()[-1]).isdigit():
            raise BadInput(f"the repository lacks the content of {os.fsdecode(name)}: fetch that commit")
        data, at = contents[start : start + int(size)], start + int(size) + 1
        path = folder / os.fsdecode(name)
        if not path.resolve().is_relative_to(folder):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if mode == b"120000":
            path.symlink_to(os.fsdecode(data))
        else:
            path.write_bytes(data)
            path.chmod(0o755 if mode == b"100755" else 0o644)


def _run(
    folder: Path, arguments: tuple[str, ...], stdin: bytes | IO[bytes], environment: dict[str, str]
) -> bytes:
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            input=stdin if isinstance(stdin, bytes) else None,
            stdin=None if isinstance(stdin, bytes) else stdin,
            capture_output=True,
            env=environment | {"LC_ALL": "C"},
        )
    except FileNotFoundError:
        raise EnvoptError("git is not installed") from None
    if done.returncode:
        raise BadInput(shorten(done.stderr.decode(errors="replace").replace("error: ", ""), 300))
    return done.stdout

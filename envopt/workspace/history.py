"""Every version of a run's layer, as commits of a bare Git repository: `git -C RUN/history log --all -p`."""

import os
import subprocess
import time

from envopt.core.errors import EnvoptError
from envopt.core.files import digest_json, remove_tree
from envopt.store.blobs import Blobs
from envopt.store.run import Run
from envopt.workspace.layer import stored_config
from envopt.workspace.manifest import Entry, read_manifest

HISTORY = "history"
LARGEST_COMMITTED_BYTES = 256 * 1024


def commit_layer(
    run: Run, layer: str | None, message: str, parent: str | None = None, branch: str | None = None
) -> str:
    """The new commit. Big, binary and derived files stand in it as pointers to the run's blobs."""
    _initialize(run)
    entries = read_manifest(run.blobs, layer) if layer else {}
    derived = stored_config(run.blobs, entries).derived_among(entries)
    # A branch for each version keeps those that were rolled back from Git's garbage collection.
    branch = branch or f"version-{digest_json([layer, message, parent])[:12]}"
    stream = [
        f"commit refs/heads/{branch}\nmark :1\ncommitter envopt <> {int(time.time())} +0000\n".encode(),
        _data(message.replace("\0", "").encode(errors="replace")),
        f"from {parent}\n".encode() if parent else b"",
        b"deleteall\n",
    ]
    for path, entry in entries.items():
        mode = "120000" if entry.link else "100755" if entry.mode & 0o100 else "100644"
        quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
        stream += [
            f'M {mode} inline "{quoted}"\n'.encode(),
            _data(_content(run.blobs, entry, path in derived)),
        ]
    stream.append(b"\nget-mark :1\nreset refs/heads/latest\nfrom :1\n\n")
    return _git(run, "fast-import", "--quiet", "--force", stdin=b"".join(stream)).strip()


def diff_layers(run: Run, old_commit: str | None, new_commit: str) -> str:
    """A unified diff. None stands for the bare workspace."""
    old = old_commit or _git(run, "hash-object", "-t", "tree", "--stdin").strip()
    return _git(run, "-c", "core.quotePath=false", "diff", "--no-ext-diff", "--text", old, new_commit, "--")


def _content(blobs: Blobs, entry: Entry, derived: bool) -> bytes:
    if entry.blob is None:
        return os.fsencode(entry.link or "")
    size = blobs.path(entry.blob).stat().st_size
    if not derived and size <= LARGEST_COMMITTED_BYTES and b"\0" not in (data := blobs.get(entry.blob)):
        return data
    return f"envopt blob {entry.blob}\nsize {size}\n".encode()


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _initialize(run: Run) -> None:
    """Only the run's one writer commits, so a lock or a part of a repository is left from a kill."""
    repository = run.path / HISTORY
    if not (repository / "objects" / "pack").is_dir():
        remove_tree(repository)
        _git(run, "init", "--quiet", "--bare", "--template=", "--initial-branch=latest")
    for lock in repository.glob("refs/heads/**/*.lock"):
        lock.unlink()


def _git(run: Run, *arguments: str, stdin: bytes = b"") -> str:
    """With none of the user's configuration, so that no hook, filter or signing key takes part."""
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_DIR": str(run.path / HISTORY),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
    }
    try:
        # In a group of its own, or Ctrl-C would show as a failure of Git's.
        done = subprocess.run(
            ["git", *arguments], input=stdin, capture_output=True, env=environment, process_group=0
        )
    except FileNotFoundError:
        raise EnvoptError("git is not installed, and envopt keeps a layer's versions with it") from None
    if done.returncode:
        raise EnvoptError(
            f"git failed in {run.path / HISTORY}: {done.stderr.decode(errors='replace').strip()}"
        )
    return done.stdout.decode(errors="replace")

import contextlib
import os
import shutil
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor

import pytest

from envopt.core.errors import BadInput
from envopt.store.blobs import Blobs
from envopt.store.run import Run
from envopt.workspace.manifest import MTIME, materialize, read_manifest
from envopt.workspace.paths import is_secret
from envopt.workspace.selection import is_selected
from envopt.workspace.snapshot import Selection, list_files, take_snapshot
from tests.workspace.trees import contents, exact_state, write


def let_times_settle():
    time.sleep(0.1)


def test_odd_names_come_back_and_the_workspace_is_untouched(tmp_path, blobs):
    names = ["a b.txt", "line\nbreak", "-rf", "ü/日本.csv", os.fsdecode(b"caf\xe9"), "#x", 'q"\\']
    root = write(tmp_path / "w", {name: os.fsencode(name) for name in names})
    (root / "empty").mkdir()
    before = exact_state(root)
    tree = materialize(blobs, take_snapshot(root, blobs))
    assert contents(tree) == contents(root)
    assert (tree / "empty").is_dir()
    assert exact_state(root) == before


def test_materialized_files_are_separate_writable_and_equally_old(tmp_path, blobs):
    root = write(tmp_path / "w", {"a": "same", "b": "same", "d/run": "same"})
    (root / "a").chmod(0o400)
    (root / "d/run").chmod(0o700)
    tree = materialize(blobs, take_snapshot(root, blobs))
    states = [(tree / name).stat() for name in ("a", "b", "d/run", "d")]
    assert [state.st_mode & 0o777 for state in states] == [0o644, 0o644, 0o755, 0o755]
    assert {state.st_mtime for state in states} == {MTIME}
    assert len({state.st_ino for state in states}) == 4


def test_processes_can_materialize_at_once(tmp_path, blobs):
    root = write(tmp_path / "w", {f"{n % 9}/{n}": str(n) for n in range(200)})
    with ProcessPoolExecutor(3) as pool:
        (tree,) = set(pool.map(materialize, [blobs] * 3, [take_snapshot(root, blobs)] * 3))
    assert contents(tree) == contents(root)


def test_ignore_files_mean_what_they_mean_to_git(tmp_path):
    names = [
        "a.log", "keep.log", "build/x", "build/keep", "src/build", "src/a.tmp", "src/b.log", "src/deep/a.tmp",
        "a.tmp", "top", "src/top", "data/a", "data/keep/b", "docs/x/y/z.md", "docs/z.txt", "logs/d/a",
        "src/cache/a", "q/r/s", "#a", "b c",
    ]  # fmt: skip
    rules = "*.log\n!keep.log\nbuild/\n!build/keep\n/top\ndata/*\n!data/keep\ndocs/**/*.md\n"
    rules += "logs/**\n!logs/**/\n!\n**/cache\n**/r/s\n\\#a\nb c  \n[\n"
    root = write(
        tmp_path, dict.fromkeys(names, "") | {".gitignore": rules, "src/.gitignore": "/*.tmp\r\n!b.log"}
    )
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    by_git = subprocess.check_output(
        ["git", "ls-files", "-o", "--exclude-standard"], cwd=root, text=True
    ).split()
    assert list_files(root) == sorted(by_git)
    assert {name for name in names if is_selected(root, name, Selection())} == set(by_git) & set(names)


def test_bringing_back_a_folder_does_not_bring_back_ignored_files_in_it(tmp_path):
    root = write(
        tmp_path, {".gitignore": "data/\n*.tmp\n", ".envoptignore": "!data/\n.*ignore\n".encode("utf-16")}
    )
    write(root, {"data/a.csv": "", "data/b.tmp": ""})
    assert list_files(root) == ["data/a.csv"]


def test_include_and_exclude(tmp_path, blobs):
    root = write(tmp_path / "w", dict.fromkeys(["a.csv", "d/b.csv", "d/c.txt", "e/f.txt", "d/old/g.csv"], ""))
    assert list_files(root, Selection(include=("*.csv", "./e"), exclude=("old",))) == [
        "a.csv",
        "d/b.csv",
        "e/f.txt",
    ]
    with pytest.raises(BadInput, match="matches nothing"):
        take_snapshot(root, blobs, Selection(include=("*.pdf",)))


def test_secrets_history_runs_and_layers_stay_out(tmp_path):
    secrets = [
        ".env",
        "app/.env.local",
        "prod.env",
        "ID_RSA",
        "tls/site.pem",
        ".aws/config",
        ".codex/auth.json",
    ]
    harmless = [".env.example", "environment.md", "id_rsa.pub", "keys.csv", "web/auth.json"]
    root = write(
        tmp_path, dict.fromkeys([*secrets, *harmless, ".git/HEAD", "sub/.git", ".envopt/guide.md"], "x")
    )
    with Run.create(root / "runs" / "1", "optimize", {}) as run:
        assert sorted(read_manifest(run.blobs, take_snapshot(root, run.blobs))) == harmless
    assert [name for name in secrets + harmless if is_secret(name)] == secrets


def test_hidden_files_and_their_copies_stay_out(tmp_path, blobs):
    root = write(
        tmp_path / "w", {"tasks.jsonl": "answers", "old/copy.bak": "answers", "checks/a": "1", "b": "2"}
    )
    outside = write(tmp_path / "o", {"t": "answers"}) / "t"
    assert list(read_manifest(blobs, take_snapshot(root, blobs, hidden=[outside, root / "checks"]))) == ["b"]


def test_links_stay_inside_and_special_files_are_told(tmp_path, blobs, caplog):
    root = write(tmp_path / "w", {"d/a": "a"})
    write(tmp_path, {"private": "no"})
    links = {
        "near": "d/a",
        "absolute": root / "d/a",
        "around": "../w/d",
        "out": "../private",
        "via": "out",
        "loop": "loop",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    tree = materialize(blobs, take_snapshot(root, blobs))
    assert contents(tree) == {"d/a": b"a", "near": "d/a", "absolute": "d/a", "around": "d", "loop": "loop"}
    assert "pipe: not a regular file" in caplog.text
    assert "out: it links outside" in caplog.text


def test_a_file_deleted_meanwhile_is_left_out(tmp_path, blobs, caplog, monkeypatch):
    root = write(tmp_path / "w", {"a": "a", "gone": "b"})
    scandir = os.scandir

    def scan_then_delete(path):
        entries = list(scandir(path))
        (root / "gone").unlink()
        return contextlib.nullcontext(entries)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scan_then_delete)
        snapshot = take_snapshot(root, blobs)
    assert list(read_manifest(blobs, snapshot)) == ["a"]
    assert "Left out gone" in caplog.text


def test_an_edit_that_keeps_size_and_mtime_is_seen(tmp_path, blobs):
    root = write(tmp_path / "w", {"a": "one"})
    let_times_settle()
    first, old = take_snapshot(root, blobs), (root / "a").stat()
    write(root, {"a": "two"})
    os.utime(root / "a", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert contents(materialize(blobs, take_snapshot(root, blobs))) == {"a": b"two"}
    assert contents(materialize(blobs, first)) == {"a": b"one"}


def test_a_new_store_links_to_the_last_and_stands_alone(tmp_path):
    root = write(tmp_path / "w", {"a": "one"})
    let_times_settle()
    first, second, third = (Blobs(tmp_path / name) for name in "123")
    snapshot = take_snapshot(root, first)
    assert take_snapshot(root, second) == snapshot
    blob = read_manifest(second, snapshot)["a"].blob
    assert second.path(blob).samefile(first.path(blob))
    shutil.rmtree(first.folder)
    assert contents(materialize(second, snapshot)) == {"a": b"one"}
    shutil.rmtree(second.folder)
    assert contents(materialize(third, take_snapshot(root, third))) == {"a": b"one"}


def test_a_missing_workspace_is_bad_input(tmp_path, blobs):
    with pytest.raises(BadInput, match="does not exist"):
        take_snapshot(tmp_path / "nowhere", blobs)

"""Conformance: trees, mounts and changes."""

import os

import pytest

from envopt.core.errors import BadInput
from envopt.sandbox.base import Mount, Tree

SHOW = "grep -r '' . | LC_ALL=C sort"


def contents(root):
    return {
        str(p.relative_to(root)): p.read_text() for p in root.rglob("*") if not p.is_symlink() and p.is_file()
    }


async def test_trees_are_laid_over_each_other(any_workdir, folder, run):
    names = ("kept", "edited", "gone", "dir/a", "dir/b", "old/x", "redone/x", "flip/x", "flop")
    base = folder("base, with: marks", dict.fromkeys(names, "base"))
    layer = folder("layer", dict.fromkeys(("edited", "dir/c", "redone/y", "flip", "flop/y"), "layer"))
    deleted = ("gone", "dir/a", "old", "old/x", "redone", "never/there")
    async with any_workdir(Tree(base), Tree(layer, deleted), Tree(folder("empty", {}))) as sandbox:
        assert (await run(sandbox, SHOW)).split() == [
            *("./dir/b:base", "./dir/c:layer", "./edited:layer", "./flip:layer", "./flop/y:layer"),
            *("./kept:base", "./redone/y:layer"),
        ]
        assert (await run(sandbox, "ls")).split() == ["dir", "edited", "flip", "flop", "kept", "redone"]


async def test_nothing_writes_through_to_a_tree(any_workdir, folder, run, tmp_path):
    base = folder("base", {"a": "same\n", "c": "c\n"})
    os.link(base / "a", base / "b")
    os.link(base / "a", tmp_path / "blob")
    before = contents(base), (base / "a").stat().st_mode
    async with any_workdir(Tree(base)) as sandbox:
        assert await run(sandbox, "echo more >>a; chmod 700 a; rm c; touch d; cat b") == "same\n"
    assert (contents(base), (base / "a").stat().st_mode) == before


async def test_changes_rebuild_the_workdir(any_workdir, folder, run, tmp_path):
    names = ("kept", "edited", "gone", "mode", "one", "two", "moved/x", "redone/x", "flip/x", "flop", "dir/a")
    base = Tree(folder("base", {name: f"{name}\n" for name in names}))
    layer = Tree(folder("layer", {"dir/b": "b\n", "dir/c": "c\n"}), ("dir/a",))
    script = """set -e; echo new >edited; rm gone dir/b; chmod +x mode; mv one two; mv moved there
        rm -r redone flip flop; mkdir redone flop empty; echo y | tee -- redone/y flip flop/y $'-é \\n\\xff'
        ln -s kept link; ln edited twin; echo secret >locked; chmod 000 locked"""
    state = f"chmod u+r locked; {SHOW}; find . | LC_ALL=C sort; readlink link; test -x mode"
    async with any_workdir(base, layer) as sandbox:
        nothing = await sandbox.changes(tmp_path / "nothing")
        await run(sandbox, script)
        changes = await sandbox.changes(tmp_path / "changes")
        expected = await run(sandbox, state)
    assert not nothing.deleted and not list(nothing.path.iterdir())
    assert {"gone", "dir/b", "one", "moved"} <= set(changes.deleted)
    assert not {"kept", "dir/c"} & set(contents(changes.path))
    async with any_workdir(base, layer, changes) as sandbox:
        assert await run(sandbox, state) == expected


async def test_changes_follow_no_link_and_read_no_fifo(any_workdir, folder, run, tmp_path):
    outside = folder("outside", {"x": "secret"})
    async with any_workdir(Tree(folder("base", {"dir/x": "", "file": ""}))) as sandbox:
        await run(sandbox, f"rm -r dir file; ln -s {outside} dir; ln -s {outside}/x link; mkfifo file pipe")
        await run(sandbox, f"mkdir -p {'d/' * 200}; truncate -s 100G sparse")
        changes = await sandbox.changes(tmp_path / "changes")
    assert sorted(os.listdir(changes.path)) == ["d", "dir", "link"]
    assert os.readlink(changes.path / "dir") == str(outside)
    assert "file" in changes.deleted and "pipe" not in changes.deleted
    assert contents(outside) == {"x": "secret"}


async def test_a_deletion_never_goes_through_a_link(any_workdir, folder, run):
    base = folder("base", {"real/x": "x", "swapped/x": "x"})
    (base / "link").symlink_to("real")
    layer = folder("layer", {})
    (layer / "swapped").symlink_to("real")
    async with any_workdir(Tree(base), Tree(layer, ("link/x",))) as sandbox:
        assert await run(sandbox, "cat link/x swapped/x") == "xx"


@pytest.mark.parametrize("path", ["../outside", "/etc", "."])
async def test_a_deletion_outside_is_refused(any_sandbox, folder, path):
    with pytest.raises(BadInput, match="inside the workspace"):
        async with any_sandbox(Tree(folder("base", {}), (path,))):
            pass


async def test_mounts(any_sandbox, folder, run, tmp_path):
    inputs, outputs = folder("inputs", {"a": "a", "b": "b"}), folder("outputs", {})
    inputs.chmod(0o700)
    mounts = (
        Mount(inputs, "/inputs"),
        Mount(inputs / "b", "/work/deep/b"),
        Mount(outputs, "/outputs", writable=True),
    )
    async with any_sandbox(mounts=mounts, workdir="/work") as sandbox:
        await run(sandbox, f"cat {sandbox.path('/inputs/a')} deep/b >{sandbox.path('/outputs')}/both")
        await sandbox.exec(f"echo x >{sandbox.path('/inputs')}/a; echo x >deep/b", timeout=60)
        changes = await sandbox.changes(tmp_path / "changes")
    assert contents(inputs) == {"a": "a", "b": "b"}
    assert contents(outputs) == {"both": "ab"}
    assert (outputs / "both").stat().st_uid == os.getuid()
    assert not list(changes.path.iterdir())


async def test_tools_go_on_the_path(any_sandbox, folder, run):
    kit = folder("kit", {"bin/first": "#!/bin/sh\necho 1"})
    single = folder("single", {"second": "#!/bin/sh\necho 2"}) / "second"
    for program in (kit / "bin/first", single):
        program.chmod(0o755)
    async with any_sandbox(tools=(str(kit), str(single))) as sandbox:
        assert await run(sandbox, "first; second") == "1\n2\n"


async def test_a_tool_may_be_a_link_inside_a_mounted_folder(isolated_sandbox, folder, run):
    kit = folder("kit", {"lib/note": "here"})
    (kit / "lib64").symlink_to("lib")
    async with isolated_sandbox(tools=(str(kit / "lib64"),), mounts=(Mount(kit, str(kit)),)) as sandbox:
        assert await run(sandbox, f"cat {kit}/lib64/note") == "here"

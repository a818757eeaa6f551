import os
import random
import stat

import pytest

from envopt.core.errors import EnvoptError
from envopt.store.blobs import Blobs
from envopt.workspace.manifest import Entry, copy_manifest, materialize, store_as_deltas, write_manifest

BASE = random.Random(0).randbytes(1 << 20)
EDITED = BASE[:5000] + b"edit" + BASE[5004:]


@pytest.fixture
def blobs(tmp_path):
    return Blobs(tmp_path / "blobs")


def room(*folders):
    files = (path.stat() for folder in folders for path in folder.rglob("*") if path.is_file())
    return sum({status.st_ino: status.st_size for status in files}.values())


def tree(blobs, content, mode=0o600):
    manifest = write_manifest(blobs, {"catalog.db": Entry(blobs.put(content), mode)})
    materialize(blobs, manifest)
    return manifest


@pytest.mark.parametrize("version", [EDITED, BASE + b"more", BASE[:-5000], b""], ids=len)
def test_a_packed_blob_takes_little_room_and_reads_the_same(blobs, version):
    base, blob = blobs.put(BASE), blobs.put(version)
    blobs.pack(blob, base)
    assert blob in blobs and room(blobs.folder) < len(BASE) + 10_000
    assert blobs.get(blob) == version


def test_two_blobs_can_change_places_as_base(blobs):
    one, other = blobs.put(BASE), blobs.put(EDITED)
    blobs.pack(one, other)
    blobs.pack(other, one)
    assert (blobs.get(other), blobs.get(one)) == (EDITED, BASE)


def test_a_damaged_base_is_noticed(blobs):
    base, blob = blobs.put(BASE), blobs.put(EDITED)
    blobs.pack(blob, base)
    blobs.path(base).write_bytes(BASE[::-1])
    with pytest.raises(EnvoptError, match="damaged"):
        blobs.get(blob)


def test_shelved_trees_take_only_what_they_changed_and_come_back(blobs):
    contents = [BASE, EDITED, EDITED + b"more"]
    layers = []
    for content in contents:
        layers.append(tree(blobs, content))
        store_as_deltas(blobs, layers, layers[-1])
    assert room(blobs.folder) < len(BASE) + 20_000
    assert [(materialize(blobs, layer) / "catalog.db").read_bytes() for layer in layers] == contents


def test_equal_content_keeps_its_own_mode_in_each_tree(blobs):
    modes = [0o755, 0o644, 0o600]
    trees = [materialize(blobs, tree(blobs, BASE, mode)) for mode in modes]
    assert [stat.S_IMODE(os.stat(folder / "catalog.db").st_mode) for folder in trees] == modes


def test_a_tree_given_to_another_store_takes_no_more_room(blobs, tmp_path):
    other, manifest = Blobs(tmp_path / "other"), tree(blobs, BASE)
    copy_manifest(blobs, other, manifest)
    assert (materialize(other, manifest) / "catalog.db").read_bytes() == BASE
    assert room(blobs.folder, other.folder) < len(BASE) + 10_000

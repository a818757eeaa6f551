"""How `version-1.tar.xz` was made. It is never made again: a new format gets an archive of its own.

Under a path that says nothing of the machine:

    unshare -Urm sh -c 'mount -t tmpfs tmpfs /srv && python -m tests.formats.make_fixtures /srv/example'
"""

import os
import shutil
import sys
import tarfile
from contextlib import suppress
from pathlib import Path

from envopt import api
from envopt.core.errors import EnvoptError
from envopt.store.run import FORMAT
from tests.depot import HELPFUL, PAID, make_depot, script
from tests.model_server import ModelServer, Reply

CALLS_BEFORE_THE_STOP = 42
"""Part of the way through the test split."""


def make(folder):
    workspace, tasks = make_depot(folder)
    api.build(workspace, folder / "compiled", exclude=[tasks.name])
    play = script(HELPFUL)

    def until_the_stop(conversation):
        return play(conversation) if len(server.requests) <= CALLS_BEFORE_THE_STOP else Reply(status=401)

    with ModelServer(until_the_stop) as server:
        os.environ.update(server.env, XDG_CACHE_HOME=str(folder.parent / "cache"))
        with suppress(EnvoptError):
            api.optimize(workspace, tasks, out=folder / "run", steps=1, jobs=1, **PAID)
        shutil.copytree(folder / "run", folder / "stopped", symlinks=True)
        server.script = play
        api.resume(folder / "run")


def without_owner(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    make(folder)
    with tarfile.open(Path(__file__).with_name(f"version-{FORMAT}.tar.xz"), "x:xz") as archive:
        for part in sorted(folder.iterdir()):
            archive.add(part, part.name, filter=without_owner)

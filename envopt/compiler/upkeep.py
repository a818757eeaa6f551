"""The update that `ws` and the hook start when they find a catalog stale. It runs no command of the layer's.

Its argument is the workspace, and its input a JSON list of the paths that were seen to differ.
It exits with 3 if another update stays in its way.
"""

import gc
import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from envopt.compiler.programs.ws.upkeep import LOCAL, patience
from envopt.core.locks import locked
from envopt.core.workers import start_early

READING = ("catalog.cache", "catalog.profile", "readers.sheets", "shaping.masking")


def main(root: Path, changed: list[str]) -> int:
    local, deadline = root / LOCAL, time.monotonic() + patience("")
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(locked(local, wait=False))
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    return 3
                time.sleep(0.02)
            except FileNotFoundError:
                return 1
        start_early(*(f"envopt.compiler.{module}" for module in READING))
        from envopt.compiler.build import keep_up

        if local.is_dir():  # Or the layer was taken out meanwhile.
            (local / "update.log").write_bytes(b"")
            keep_up(root, changed)
    return 0


if __name__ == "__main__":
    gc.disable()
    code = main(Path(sys.argv[1]), json.load(sys.stdin))
    gc.freeze()
    sys.exit(code)

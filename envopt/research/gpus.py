"""GPU leases. Only the sandbox of a lease's holder has the device."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from envopt.core.errors import BadInput

SHARED_BY_NVIDIA_CARDS = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")


def find_gpus(names: str) -> tuple[str, ...]:
    """From a list with commas of `auto` (every NVIDIA card), `none`, cards' numbers and paths under /dev."""
    found: list[str] = []
    for name in map(str.strip, names.split(",")):
        if name == "auto":
            found += sorted(str(path) for path in Path("/dev").glob("nvidia[0-9]*"))
        elif name != "none":
            found.append(gpu_devices(name)[0])
    return tuple(dict.fromkeys(found))


def gpu_devices(name: str) -> tuple[str, ...]:
    """The card's device, then those that it needs beside it."""
    card = f"/dev/nvidia{name}" if name.isdigit() else name
    if not card.startswith("/dev/") or not Path(card).exists():
        raise BadInput(f"this machine has no GPU {name!r}: give an NVIDIA card's number or a path under /dev")
    shared = SHARED_BY_NVIDIA_CARDS if card.startswith("/dev/nvidia") else ()
    return (card, *(path for path in shared if Path(path).exists()))


class Leases:
    """First come, first served. They live in the coordinator, so none outlasts it."""

    def __init__(self, gpus: Sequence[str]) -> None:
        self._free: asyncio.Queue[str] = asyncio.Queue()
        for gpu in gpus:
            self._free.put_nowait(gpu)
        self._any = bool(gpus)

    @asynccontextmanager
    async def lease(self, wanted: bool = True) -> AsyncIterator[tuple[str, ...]]:
        """The devices to give a sandbox, which must close before the lease does."""
        if not (wanted and self._any):
            yield ()
            return
        gpu = await self._free.get()
        try:
            yield gpu_devices(gpu)
        finally:
            self._free.put_nowait(gpu)

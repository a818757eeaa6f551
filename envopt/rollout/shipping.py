"""Snapshots and layers on their way to a worker: asked for by hash, and checked against it."""

import fcntl
import re
import struct
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from aiohttp import StreamReader, web

from envopt.core.errors import BadInput, Outage
from envopt.gateway.grant import Handler
from envopt.gateway.remote import Coordinator
from envopt.store.blobs import Blobs
from envopt.workspace.manifest import read_manifest

BLOBS = "/blobs"
BATCH = 2000
PIECE_BYTES = 1 << 20

_SIZE = struct.Struct(">Q")


def serve_blobs(blobs: Blobs) -> Handler:
    """Answers a list of hashes with each blob's size and content."""

    async def serve(request: web.Request) -> web.StreamResponse:
        wanted = (await request.json())["blobs"]
        if not all(re.fullmatch("[0-9a-f]{64}", blob) and blob in blobs for blob in wanted):
            raise BadInput("the run does not hold all of these blobs")
        response = web.StreamResponse()
        with suppress(ConnectionError):
            await response.prepare(request)
            for path in map(blobs.path, wanted):
                with path.open("rb") as file:
                    await response.write(_SIZE.pack(path.stat().st_size) + file.read(PIECE_BYTES))
                    while piece := file.read(PIECE_BYTES):
                        await response.write(piece)
        return response

    return serve


async def fetch_tree(coordinator: Coordinator, blobs: Blobs, manifest: str) -> None:
    """Fetch what the store lacks of a tree. The manifest goes in last, so a store that has it has all."""
    if manifest in blobs:
        return
    blobs.folder.mkdir(parents=True, exist_ok=True)
    with (
        (blobs.folder / ".fetching").open("w") as lock,
        tempfile.TemporaryDirectory(dir=blobs.folder) as name,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)  # Each rollout has a thread of its own, so this holds up no other.
        if manifest in blobs:
            return
        aside = Blobs(Path(name))
        await _fetch(coordinator, aside, [manifest])
        named = {entry.blob for entry in read_manifest(aside, manifest).values() if entry.blob}
        missing = [blob for blob in named if blob not in blobs]
        for start in range(0, len(missing), BATCH):
            await _fetch(coordinator, blobs, missing[start : start + BATCH])
        blobs.put(aside.get(manifest))


async def _fetch(coordinator: Coordinator, blobs: Blobs, wanted: Sequence[str]) -> None:
    async with coordinator.post(BLOBS, {"blobs": wanted}) as response:
        for blob in wanted:
            try:
                received = await _receive(response.content, blobs)
            except EOFError:
                received = None
            if received != blob:
                raise Outage(f"the blob {blob} reached a worker damaged")


async def _receive(stream: StreamReader, blobs: Blobs) -> str:
    """Content is stored under its own hash, so a damaged blob never takes a good one's place."""
    [size] = _SIZE.unpack(await stream.readexactly(_SIZE.size))
    if size <= PIECE_BYTES:
        return blobs.put(await stream.readexactly(size))
    with tempfile.NamedTemporaryFile(dir=blobs.folder.parent) as file:
        for start in range(0, size, PIECE_BYTES):
            file.write(await stream.readexactly(min(PIECE_BYTES, size - start)))
        file.flush()
        return blobs.put_file(Path(file.name))

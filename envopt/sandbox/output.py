"""A command's output, read in bounded memory."""

import asyncio
from collections.abc import Sequence

QUIET_SECONDS = 0.1


class Output:
    """Reads a stream to its end, and keeps the first and last half of `limit` bytes."""

    def __init__(self, stream: asyncio.StreamReader, limit: int) -> None:
        self.total = 0
        self._limit = limit
        self._kept = bytearray()
        self._taken = False
        self.reading = asyncio.create_task(self._read(stream))

    @property
    def cut(self) -> bool:
        return self.total > self._limit

    def take(self) -> str:
        """The text so far. Whatever comes later, from a background process, is thrown away."""
        self._taken = True
        kept, self._kept = self._kept, bytearray()
        if self.cut:
            half = self._limit // 2
            kept[half:half] = f"\n[{self.total - self._limit:,} bytes left out]\n".encode()
        return kept.decode(errors="replace")

    async def _read(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(1 << 18):
            if self._taken:
                await asyncio.sleep(0.01)  # A flood in the background must not take the event loop.
                continue
            self.total += len(chunk)
            self._kept += chunk
            half = self._limit // 2
            del self._kept[half : half + max(0, len(self._kept) - self._limit)]


async def settle(outputs: Sequence[Output]) -> None:
    """Wait for the last output of a command that has ended.

    A background process can hold the streams open, so silence counts as their end too.
    """
    for _ in range(10):
        reading = [output.reading for output in outputs if not output.reading.done()]
        if not reading:
            return
        before = sum(output.total for output in outputs)
        await asyncio.wait(reading, timeout=QUIET_SECONDS)
        if sum(output.total for output in outputs) == before:
            return

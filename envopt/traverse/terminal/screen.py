"""One terminal: a shell on a pseudo-terminal in the task's sandbox, and the screen that it has drawn."""

import asyncio
import re
from typing import Self

import pyte

from envopt.sandbox.base import Process, Sandbox
from envopt.traverse.contract import InvalidAction

COLUMNS, ROWS = 160, 40
HISTORY_LINES = 2000
MOST_UNREAD = 200_000
"""Drawing is slow, so output is drawn only when it is read, and of a flood only the end."""

_SHELL = f"stty rows {ROWS} cols {COLUMNS}; exec bash --norc -i"
_START = f"""
if python=$(command -v "${{ENVOPT_PYTHON:-python3}}"); then
  exec "$python" -I -S -c 'import pty; pty.spawn(["bash", "-c", "{_SHELL}"])' 2>&1
fi
exec script -qfc '{_SHELL}' /dev/null 2>&1
"""
KEYS = {
    "Enter": "\r", "Tab": "\t", "Escape": "\x1b", "Backspace": "\x7f", "Delete": "\x1b[3~", "Space": " ",
    "Up": "\x1b[A", "Down": "\x1b[B", "Right": "\x1b[C", "Left": "\x1b[D",
    "Home": "\x1b[1~", "End": "\x1b[4~", "PageUp": "\x1b[5~", "PageDown": "\x1b[6~",
}  # fmt: skip


def key_text(name: str) -> str:
    if control := re.fullmatch(r"(?:C-|Ctrl[-+])([a-z\[\\\]])", name, re.IGNORECASE | re.ASCII):
        return chr(ord(control[1].upper()) - 64)
    if name not in KEYS:
        raise InvalidAction(f"{name!r} is not a key: use {', '.join(KEYS)}, or C-c and the like")
    return KEYS[name]


class Terminal:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._screen = pyte.HistoryScreen(COLUMNS, ROWS, history=HISTORY_LINES)
        self._stream = pyte.ByteStream(self._screen)
        self._unread = bytearray()
        self._heard = asyncio.Event()
        self._listening = asyncio.create_task(self._listen())

    @classmethod
    async def open(cls, sandbox: Sandbox) -> Self:
        """Returns once the shell has shown its prompt, so that nothing typed is lost or shown twice."""
        env = {"TERM": "linux", "PAGER": "cat"}
        terminal = cls(await sandbox.spawn(_START, env=env))
        await terminal._wait_for_output(30)
        return terminal

    @property
    def exited(self) -> bool:
        return self._listening.done()

    def send(self, text: str) -> None:
        stdin = self._process.stdin
        if self.exited or stdin.is_closing():
            raise InvalidAction("this terminal's shell has exited: open another with terminal_new")
        if stdin.transport.get_write_buffer_size() > MOST_UNREAD:
            raise InvalidAction("this terminal has not yet read what was sent before")
        stdin.write(text.encode())

    async def read(self, seconds: float, history: int | None) -> str:
        """The screen, or the last `history` lines, after waiting."""
        await asyncio.sleep(seconds)
        unread, self._unread = bytes(self._unread), bytearray()
        lines = await asyncio.to_thread(self._draw, unread, history is not None)
        shown = "\n".join(line.rstrip() for line in lines).rstrip("\n").split("\n")[-(history or ROWS) :]
        return "\n".join(shown + ["[the shell has exited]"] * self.exited) + "\n"

    def close(self) -> None:
        """End the shell and everything that it started."""
        self._process.kill()
        self._listening.cancel()

    def _draw(self, output: bytes, with_history: bool) -> list[str]:
        while output:
            piece, output = output[:1024], output[1024:]
            try:
                self._stream.feed(piece)
            except Exception:  # pyte fails on some escape sequences, and then starts afresh.
                continue
        rows = [
            *(self._screen.history.top if with_history else ()),
            *map(self._screen.buffer.__getitem__, range(ROWS)),
        ]
        return ["".join(row[column].data for column in range(COLUMNS)) for row in rows]

    async def _wait_for_output(self, seconds: float) -> None:
        heard = asyncio.create_task(self._heard.wait())
        await asyncio.wait([heard, self._listening], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        heard.cancel()

    async def _listen(self) -> None:
        while chunk := await self._process.stdout.read(1 << 16):
            self._unread += chunk
            self._heard.set()
            if len(self._unread) > MOST_UNREAD:
                del self._unread[:-MOST_UNREAD]
                await asyncio.sleep(0.01)  # A flood must not take the event loop.

"""Runs inside a sandbox: listens on loopback, and carries every connection over stdin and stdout.

It needs only the standard library of any Python 3. The arguments are the ports to listen on, 0 for
any; the first line of output is the ports that it got. Frames follow, in both directions.
"""

import os
import socket
import struct
import sys
import threading
from itertools import count
from queue import Queue

HEADER = struct.Struct("!BII")
"""Kind, connection, and the length of what follows."""

OPEN, DATA, TAKEN, CLOSE = range(4)
"""OPEN carries the listener's index. Empty DATA ends the client's side. Each DATA is answered with TAKEN."""

CHUNK = 1 << 16
WINDOW = 8
"""The most DATA frames of a connection that may be unanswered, so that a slow one holds up no other."""

_writing = threading.Lock()
_connections: "dict[int, Connection]" = {}
_numbers = count()


def send(kind: int, number: int, data: bytes = b"") -> None:
    with _writing:
        sys.stdout.buffer.write(HEADER.pack(kind, number, len(data)) + data)
        sys.stdout.buffer.flush()


class Connection:
    def __init__(self, client: socket.socket, number: int) -> None:
        self.client = client
        self.number = number
        self.window = threading.Semaphore(WINDOW)
        self.arrived: Queue[bytes | None] = Queue()

    def upload(self) -> None:
        try:
            while self.window.acquire() and self.number in _connections:
                data = self.client.recv(CHUNK)
                send(DATA, self.number, data)
                if not data:
                    return
        except OSError:
            self.arrived.put(None)

    def download(self) -> None:
        try:
            for data in iter(self.arrived.get, None):
                self.client.sendall(data)
                send(TAKEN, self.number)
            self.client.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass
        del _connections[self.number]
        self.window.release()
        self.client.close()
        send(CLOSE, self.number)


def accept(listener: socket.socket, index: int) -> None:
    while True:
        client, _ = listener.accept()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection = Connection(client, next(_numbers))
        _connections[connection.number] = connection
        send(OPEN, connection.number, bytes([index]))
        threading.Thread(target=connection.download).start()
        threading.Thread(target=connection.upload).start()


def main() -> None:
    # Whatever goes wrong in a thread, the way to recover is for envopt to start a new relay.
    threading.excepthook = lambda _: os._exit(1)
    listeners = []
    for port in sys.argv[1:]:
        listener = socket.socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1", int(port)))
        listener.listen(512)
        listeners.append(listener)
    print(*(listener.getsockname()[1] for listener in listeners), flush=True)
    for index, listener in enumerate(listeners):
        threading.Thread(target=accept, args=(listener, index)).start()
    for header in iter(lambda: sys.stdin.buffer.read(HEADER.size), b""):
        kind, number, length = HEADER.unpack(header)
        data = sys.stdin.buffer.read(length)
        connection = _connections.get(number)
        if connection and kind == TAKEN:
            connection.window.release()
        elif connection:
            connection.arrived.put(data if kind == DATA else None)
    os._exit(0)


if __name__ == "__main__":
    main()

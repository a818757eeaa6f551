"""The HTTP proxy through which a sandbox reaches the hosts that it is allowed."""

import asyncio
import ipaddress
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from envopt.core.errors import BadInput
from envopt.sandbox.base import WebLog, WebRequest
from envopt.sandbox.network.link import Streams

WEB_PORTS = (80, 443)
RULE = re.compile(r"(\*|(?:\*\.)?[\w.-]+|\[[0-9a-f:.]+\])(?::(\d{1,5}))?")
OWN_HEADERS = (b"host:", b"connection:", b"proxy-")


def parse_rule(rule: str) -> tuple[str, tuple[int, ...]]:
    match = RULE.fullmatch(rule.strip().lower())
    if not match:
        raise BadInput(
            f"{rule!r} is not a host to allow. Write example.com, *.example.com or example.com:8080."
        )
    return match[1].strip("[]").rstrip("."), (int(match[2]),) if match[2] else WEB_PORTS


def proxy_env(port: int) -> dict[str, str]:
    address = f"http://127.0.0.1:{port}"
    env = {"HTTP_PROXY": address, "HTTPS_PROXY": address, "NO_PROXY": "127.0.0.1,localhost"}
    return env | {name.lower(): value for name, value in env.items()}


def may_reach(pattern: str, address: str) -> bool:
    """Anyone can point a name at any address, so a wildcard never leads to this machine or its link."""
    parsed = ipaddress.ip_address(address)
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    if pattern == "*":
        return parsed.is_global
    return "*" not in pattern or not (parsed.is_loopback or parsed.is_link_local or parsed.is_unspecified)


class Proxy:
    def __init__(self, allow_hosts: Sequence[str], log: WebLog | None) -> None:
        self._rules = [parse_rule(rule) for rule in allow_hosts]
        self._log = log
        self.refused: set[str] = set()
        self.unreachable: set[str] = set()
        """Allowed, but with no answer. Both hold hosts as rules name them."""
        self._serving: set[asyncio.Task[None]] = set()

    async def connect(self) -> Streams:
        """A new client's connection to the proxy."""
        near, far = socket.socketpair()
        task = asyncio.create_task(self._serve(*await asyncio.open_connection(sock=far)))
        self._serving.add(task)
        task.add_done_callback(self._serving.discard)
        return await asyncio.open_connection(sock=near)

    def close(self) -> None:
        for task in self._serving:
            task.cancel()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await self._forward(await reader.readuntil(b"\r\n\r\n"), (reader, writer))
        except (ValueError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            _refuse(writer, "400 Bad Request", "This is not a request for a proxy.")
        except OSError as error:
            _refuse(writer, "502 Bad Gateway", f"The host could not be reached: {error}")
        finally:
            writer.close()

    async def _forward(self, head: bytes, client: Streams) -> None:
        first, *headers = head.strip().split(b"\r\n")
        method, target, version = first.decode("ascii").split()
        tunnel = method == "CONNECT"
        url = urlsplit(f"//{target}" if tunnel else target)
        if not url.hostname or not (tunnel or url.scheme == "http"):
            raise ValueError(target)
        host, port = url.hostname.rstrip("."), url.port or (443 if tunnel else 80)
        addresses: list[str] | None = None
        named = host if port in WEB_PORTS else f"{host}:{port}"
        try:
            addresses = await self._addresses(host, port)
            server = await _connect(addresses, port) if addresses else None
        except OSError:
            self.unreachable.add(named)
            raise
        finally:
            if self._log:
                self._log(WebRequest(method, host, port, None if tunnel else target, addresses != []))
        if not server:
            self.refused.add(named)
            _refuse(client[1], "403 Forbidden", f"{host}:{port} is not among this sandbox's allowed hosts.")
            return
        if tunnel:
            client[1].write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            path = (url.path or "/") + (f"?{url.query}" if url.query else "")
            own = f"{method} {path} {version}\r\nHost: {url.netloc.rpartition('@')[2]}\r\nConnection: close"
            kept = [header for header in headers if not header.lower().startswith(OWN_HEADERS)]
            server[1].write(b"\r\n".join([own.encode(), *kept, b"", b""]))
        uploading = asyncio.create_task(_copy(client[0], server[1]))
        try:
            await _copy(server[0], client[1])
        finally:
            uploading.cancel()
            server[1].close()

    async def _addresses(self, host: str, port: int) -> list[str]:
        """A name that no rule allows is not even looked up, since a look-up can carry data out."""
        patterns = [
            pattern
            for pattern, ports in self._rules
            if port in ports and (host.endswith(pattern[1:]) if pattern.startswith("*") else host == pattern)
        ]
        if not patterns:
            return []
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        addresses = [str(entry[4][0]) for entry in found]
        return [address for address in addresses if any(may_reach(pattern, address) for pattern in patterns)]


async def _connect(addresses: Sequence[str], port: int) -> Streams:
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), 10)
    return await asyncio.wait_for(asyncio.open_connection(addresses[-1], port), 30)


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        writer.write_eof()


def _refuse(writer: asyncio.StreamWriter, status: str, reason: str) -> None:
    writer.write(
        f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n{reason}\n".encode()
    )

"""Everything needed to call one provider."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from envopt.core.errors import BadInput, Outage
from envopt.gateway.calls import Call
from envopt.gateway.meter import PriceList
from envopt.gateway.network import Network
from envopt.gateway.retries import Throttle
from envopt.gateway.upstreams import Upstream
from envopt.trajectory.wire.base import count

PER_HOP_HEADERS = frozenset(
    {"connection", "expect", "host", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}
    | {"accept-encoding", "content-encoding", "content-length", "date", "location", "server"}
    | {"cookie", "set-cookie", "proxy-authenticate", "proxy-authorization"}
)
NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError, ConnectionError, Outage)
_COUNTING_SECONDS = 30


@dataclass
class Provider:
    upstream: Upstream
    network: Network
    price_list: PriceList
    http: aiohttp.ClientSession
    throttle: Throttle = field(default_factory=Throttle)
    answered: set[str] = field(default_factory=set)
    """The models that have given a reply."""

    async def post(self, call: Call) -> aiohttp.ClientResponse:
        outgoing = await self.upstream.prepare(call)
        return await self.http.post(
            URL(outgoing.url, encoded=True),
            data=outgoing.data,
            headers=outgoing.headers,
            proxy=self.network.proxy,
            ssl=self.network.tls,
            allow_redirects=False,  # The key would follow.
        )

    async def count_prompt(self, call: Call) -> int | None:
        """The provider's own count of a call's prompt, which is free. None if it gives none."""
        counting = call.counting()
        if counting is None or not self.upstream.counts_tokens:
            return None
        with suppress(*NETWORK_ERRORS, BadInput, ValueError, OverflowError):
            async with asyncio.timeout(_COUNTING_SECONDS), await self.post(counting) as response:
                counted = await response.json()
                return count(counted, "input_tokens") or count(counted, "totalTokens") or None
        return None

    def describe(self, error: BaseException) -> str:
        """Without the request's or the proxy's address, which aiohttp quotes with their passwords."""
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            text = f"{error.certificate_error}; set SSL_CERT_FILE to your company's CA certificate"
        elif isinstance(error, aiohttp.ClientResponseError):
            text = f"{error.status} {error.message}"
        else:
            text = type(error).__name__ if isinstance(error, ValueError | TimeoutError) else str(error)
        return self._redact(text)

    def headers_of(self, response: aiohttp.ClientResponse) -> dict[str, str]:
        headers = response.headers.items()
        return {name: self._redact(value) for name, value in headers if name.lower() not in PER_HOP_HEADERS}

    def _redact(self, text: str) -> str:
        return self.upstream.redact(text.encode(errors="replace")).decode()

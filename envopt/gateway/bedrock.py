"""Amazon Bedrock: Messages requests as InvokeModel calls, and their binary stream back as events."""

import asyncio
import base64
import json
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from envopt.core.errors import BadInput, Outage
from envopt.gateway.calls import Call, encode
from envopt.gateway.upstreams import Outgoing, Upstream, address_in, bearer, cloud_betas, variable

try:
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.eventstream import EventStreamBuffer, ParserError
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session
except ImportError:
    raise BadInput("the provider bedrock needs botocore: pip install botocore") from None

if TYPE_CHECKING:
    from aiohttp import ClientResponse

_ADDRESS_VARIABLES = ("ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME")
_ERROR_TYPES = {
    "throttlingException": "rate_limit_error",
    "serviceUnavailableException": "overloaded_error",
    "validationException": "invalid_request_error",
}


class Bedrock(Upstream):
    """Signs in with a Bedrock API key, or else with whatever credentials the AWS tools would find."""

    counts_tokens = False

    def __init__(self) -> None:
        address, key = address_in(*_ADDRESS_VARIABLES), variable("AWS_BEARER_TOKEN_BEDROCK")
        try:
            session = Session()
            self._region = variable("AWS_REGION") or session.get_config_variable("region")
            self._credentials: Any = session.get_credentials() if self._region and not key else None
        except (BotoCoreError, ClientError) as error:
            raise BadInput(f"the provider bedrock cannot use your AWS settings: {error}") from None
        if not address and not self._region:
            raise BadInput("the provider bedrock needs a region: set AWS_REGION")
        if not address and not key and not self._credentials:
            raise BadInput(
                "the provider bedrock needs credentials: set AWS_BEARER_TOKEN_BEDROCK, AWS_PROFILE, "
                "or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        address = address or f"https://bedrock-runtime.{self._region}.amazonaws.com"
        super().__init__("bedrock", address, {"authorization": bearer(key)})

    def path(self, call: Call) -> str:
        action = "invoke-with-response-stream" if call.body.get("stream") else "invoke"
        return f"/model/{quote(call.model, safe='')}/{action}"

    async def prepare(self, call: Call) -> Outgoing:
        body = {name: value for name, value in call.body.items() if name not in ("model", "stream")}
        body["anthropic_version"] = "bedrock-2023-05-31"
        if betas := cloud_betas(call):
            body["anthropic_beta"] = betas
        outgoing = Outgoing(self.url(call, {}), self.headers({}), encode(body))
        if self._credentials:
            # In a thread, since credentials that are about to expire are renewed over the network.
            await asyncio.to_thread(self._sign, outgoing)
        return outgoing

    def _sign(self, outgoing: Outgoing) -> None:
        try:
            credentials = self._credentials.get_frozen_credentials()
        except (BotoCoreError, ClientError) as error:
            raise Outage(f"cannot renew the AWS credentials: {error}") from None
        for secret in credentials:
            self.keep_secret(secret or "")
        request = AWSRequest("POST", outgoing.url, outgoing.headers, outgoing.data)
        SigV4Auth(credentials, "bedrock", self._region).add_auth(request)
        outgoing.headers = dict(request.headers)

    def stream(self, response: "ClientResponse") -> AsyncIterator[bytes] | None:
        is_stream = response.content_type == "application/vnd.amazon.eventstream"
        return _events(response.content.iter_any()) if is_stream else super().stream(response)


async def _events(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    frames = EventStreamBuffer()
    async for piece in pieces:
        frames.add_data(piece)
        try:
            for frame in frames:
                yield _event(frame)
        except (ParserError, KeyError, ValueError):
            raise ConnectionError("it sent a damaged frame") from None


def _event(frame: Any) -> bytes:
    if frame.headers.get(":message-type") == "event":
        event = json.loads(base64.b64decode(json.loads(frame.payload)["bytes"]))
    else:
        kind = frame.headers.get(":exception-type") or frame.headers.get(":error-code")
        message = f"{kind}: {frame.payload.decode(errors='replace')}"
        event = {"type": "error", "error": {"type": _ERROR_TYPES.get(kind, "api_error"), "message": message}}
    return b"event: %s\ndata: %s\n\n" % (event["type"].encode(), encode(event))

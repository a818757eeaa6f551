"""Google's Vertex AI, which serves Claude and Gemini models under one sign-in."""

import asyncio
import os
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from envopt.core.errors import BadInput, Outage
from envopt.gateway.calls import Call, encode
from envopt.gateway.upstreams import Outgoing, Upstream, address_in, cloud_betas, variable

try:
    from google.auth import load_credentials_from_file
    from google.auth.exceptions import GoogleAuthError, TransportError
    from google.auth.transport.requests import Request
except ImportError:
    raise BadInput("the provider vertex needs google-auth: pip install 'google-auth[requests]'") from None

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_HOSTS = {
    "global": "aiplatform.googleapis.com",
    "us": "aiplatform.us.rep.googleapis.com",
    "eu": "aiplatform.eu.rep.googleapis.com",
}


class Vertex(Upstream):
    def __init__(self) -> None:
        self._credentials, own_project = _read_credentials()
        self._renewing = asyncio.Lock()
        project = variable("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID") or own_project
        location = variable("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION") or "global"
        if not project:
            raise BadInput("the provider vertex needs a project: set GOOGLE_CLOUD_PROJECT")
        if not re.fullmatch(r"[a-z0-9-]+", location):
            raise BadInput(f"{location!r} is no location of Vertex AI: write one like global or us-east5")
        host = _HOSTS.get(location, f"{location}-aiplatform.googleapis.com")
        address = address_in("GOOGLE_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL") or f"https://{host}"
        super().__init__("vertex", address, {})
        self.base = self.base.removesuffix("/v1")
        self._parent = f"/v1/projects/{quote(project, safe='')}/locations/{location}"

    def path(self, call: Call) -> str:
        model = quote(call.model, safe="@")
        if call.protocol == "chat":
            return f"{self._parent}/endpoints/openapi/chat/completions"
        if call.protocol == "gemini":
            return f"{self._parent}/publishers/google/models/{model}:{call.endpoint.path}"
        model = "count-tokens" if call.endpoint.counts_only else model
        method = "streamRawPredict" if call.body.get("stream") else "rawPredict"
        return f"{self._parent}/publishers/anthropic/models/{model}:{method}"

    async def prepare(self, call: Call) -> Outgoing:
        call = _in_vertex_form(call)
        headers = self.headers(call.headers)
        async with self._renewing:
            if not self._credentials.valid:
                await asyncio.to_thread(self._renew)
        self._credentials.apply(headers)
        return Outgoing(self.url(call, call.query), headers, encode(call.body))

    def _renew(self) -> None:
        try:
            self._credentials.refresh(Request())
        except GoogleAuthError as error:
            fault = Outage if isinstance(error, TransportError) or error.retryable else BadInput
            raise fault(f"cannot renew the Google credentials: {error}") from None
        self.keep_secret(self._credentials.token)


def _read_credentials() -> tuple[Any, str | None]:
    """From a file only: Google's own lookup would go on to ask the network for a metadata server."""
    gcloud = Path(os.environ.get("CLOUDSDK_CONFIG") or Path.home() / ".config/gcloud")
    named = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    path = Path(named) if named else gcloud / "application_default_credentials.json"
    if not named and not path.exists():
        raise BadInput(
            "the provider vertex needs credentials: set GOOGLE_APPLICATION_CREDENTIALS, "
            "or run gcloud auth application-default login"
        )
    try:
        # The library warns against loading other people's files. This one is the user's own.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            credentials, project = load_credentials_from_file(str(path), _SCOPES)
    except (GoogleAuthError, OSError, AttributeError) as error:
        raise BadInput(f"cannot use the Google credentials in {path}: {error}") from None
    return credentials, project or getattr(credentials, "quota_project_id", None)


def _in_vertex_form(call: Call) -> Call:
    body = dict(call.body)
    if call.protocol == "chat":
        return replace(call, body=body | {"model": f"google/{call.model}"})
    if call.protocol == "gemini":
        return replace(call, body=body.get("generateContentRequest", body))
    endpoint = replace(call.endpoint, model=call.model)
    if not endpoint.counts_only:
        del body["model"]
    body["anthropic_version"] = "vertex-2023-10-16"
    headers = {name: value for name, value in call.headers.items() if name != "anthropic-beta"}
    if betas := cloud_betas(call):
        headers["anthropic-beta"] = ",".join(betas)
    return Call(endpoint, body, headers)

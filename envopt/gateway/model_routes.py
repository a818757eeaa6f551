"""The model routes: a call is checked against its grant, priced at its worst, and only then relayed."""

from aiohttp import web

from envopt.core.errors import BadInput
from envopt.core.values import Json
from envopt.gateway.calls import Call, Endpoint
from envopt.gateway.grant import Access, Failure, SessionGrant
from envopt.gateway.meter import Meter
from envopt.gateway.provider import NETWORK_ERRORS, PER_HOP_HEADERS, Provider
from envopt.gateway.refusals import error_reply, refusal
from envopt.gateway.relay import Relay
from envopt.gateway.upstreams import protocols_of

TOKEN_HEADERS = ("x-session-token", "authorization", "x-api-key", "x-goog-api-key", "api-key")
_NOT_FORWARDED = PER_HOP_HEADERS | {*TOKEN_HEADERS, "openai-organization", "openai-project"}


def read_call(request: web.Request, endpoint: Endpoint, body: Json) -> Call:
    headers = {
        name: ",".join(request.headers.getall(name))
        for name in map(str.lower, request.headers)
        if name not in _NOT_FORWARDED
    }
    return Call(
        endpoint, body, headers, {name: value for name, value in request.query.items() if name != "key"}
    )


async def call_model(
    request: web.Request, grant: SessionGrant, provider: Provider, call: Call
) -> web.StreamResponse:
    access = grant.access
    assert access is not None
    try:
        _check(call, access)
        prompt = grant.sizes.bound(call)
        if prompt.fetches and not access.provider_tools:
            raise BadInput("the provider may not fetch addresses for this session: send the content itself")
        if call.endpoint.counts_only:
            return await _pass_count(provider, call)
        if prompt.open_ended and (counted := await provider.count_prompt(call)):
            prompt.take_count(counted)
        meter = Meter(grant, access, provider.price_list, call, prompt)
        meter.limit_output(is_openai=provider.upstream.is_openai)
    except BadInput as error:
        # Before the model has said anything, only the harness's settings can be the cause.
        grant.note(Failure(status="error", detail=str(error), permanent=not grant.turns))
        return refusal(request, str(error), final=False)
    if access.max_turns is not None and grant.turns >= access.max_turns:
        grant.stop(Failure(status="limit", detail=f"the limit of {access.max_turns} model calls was reached"))
    return await Relay(request, provider, meter).run()


def _check(call: Call, access: Access) -> None:
    if call.protocol not in (protocols := protocols_of(access.provider, call.model)):
        spoken = " and ".join(protocols)
        raise BadInput(f"the provider {access.provider} speaks the {spoken} protocol, not {call.protocol}")
    for model in call.models():
        if model not in access.models:
            raise BadInput(f"the model {model[:80]!r} is not allowed here, only {', '.join(access.models)}")
    if not access.provider_tools and (tools := call.provider_tools()):
        raise BadInput(f"tools that run at the provider are not allowed here: {', '.join(tools)[:200]}")


async def _pass_count(provider: Provider, call: Call) -> web.Response:
    if not provider.upstream.counts_tokens:
        return error_reply(404, f"{provider.upstream.provider} does not count tokens", "not_found_error")
    try:
        async with await provider.post(call) as response:
            data = provider.upstream.redact(await response.read())
            return web.Response(status=response.status, body=data, headers=provider.headers_of(response))
    except NETWORK_ERRORS as error:
        return error_reply(
            502, f"cannot reach {provider.upstream.provider}: {provider.describe(error)}", "api_error"
        )

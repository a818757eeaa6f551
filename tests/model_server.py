"""The scripted model server that all tests share. It proves plumbing, never savings.

    def script(conversation):
        return conversation.outputs[-1] if conversation.outputs else Reply(command="cat notes.txt")

    with ModelServer(script) as server:
        run_envopt("--target", f"shell:openai/{MODEL}", "--price", PRICE, env=server.env)
        assert spent == pytest.approx(server.cost_usd)

It speaks Chat Completions, Responses, Messages and Gemini, streamed or not. It shares no parser with envopt,
and refuses what the providers refuse (model_rules.py).
"""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace

from aiohttp import web

from envopt.core.values import Usage
from tests.model_replies import WRITERS, Answer, failed_stream
from tests.model_requests import Conversation, read_conversation, tokens
from tests.model_rules import Error, refusal

__all__ = ["KEY", "MODEL", "PRICE", "Conversation", "ModelServer", "Reply", "in_turn", "price", "usd"]

MODEL = "scripted"
KEY = "sk-scripted-0123456789abcdef"


def price(model):
    """The `--price` entry at which the server bills, whatever the model."""
    return f"{model}=3,15,0.3,3.75"


PRICE = price(MODEL)


def usd(usage):
    written = 3.75 * (usage.cache_write - usage.cache_write_1h) + 6 * usage.cache_write_1h
    return (3 * usage.input + 0.3 * usage.cache_read + written + 15 * usage.output) / 1e6


@dataclass
class Reply:
    """What a script returns. A plain string stands for `Reply(text)`."""

    text: str = ""
    command: str | None = None
    """Run this through whichever shell tool the harness offers."""
    tool: str | None = None
    arguments: dict | str = field(default_factory=dict)
    reasoning: str = ""
    status: int = 200
    """Any other status is an error with `text` as its message, and is not billed."""
    error: Error | None = None
    """A provider's own error, which is not billed."""
    error_after: int | None = None
    """Send the error inside a successful stream, after this many events."""
    refusal: str | None = None
    """Anthropic's category. A refusal without text is free, unless it is `bio`."""
    service_tier: str | None = None
    headers: dict = field(default_factory=dict)
    break_after: int | None = None
    """Drop the connection after this many events (unstreamed: at once). The call is billed all the same."""
    usage: Usage | None = None
    """Bill this, and not what the conversation's size comes to."""
    output_tokens: int | None = None
    """A reply above the request's limit is cut there."""
    without_usage: bool = False
    hold: threading.Event | None = None
    """Wait for this after the first event (unstreamed: before the reply)."""
    delay: float = 0.0


def in_turn(*replies):
    """A script whose nth reply in each conversation is the nth of these; the last one repeats."""
    return lambda conversation: replies[min(conversation.turn, len(replies) - 1)]


class ModelServer:
    """A context manager. `script` may be replaced at any time, and may block: it runs in a thread."""

    def __init__(self, script=lambda conversation: "Done.", *, tls=None):
        self.script = script
        self.requests = []
        """A Conversation for each model call, failed ones included."""
        self.refused = []
        """The message for each call that broke a provider's rule. The script does not see those."""
        self.bills = []
        """A Usage for each call that was billed."""
        self._tls = tls
        self._errors = []

    @property
    def usage(self):
        return sum(self.bills, Usage())

    @property
    def cost_usd(self):
        return usd(self.usage)

    @property
    def env(self):
        """Points every provider but Bedrock and Vertex AI at this server."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": KEY,
            "AZURE_OPENAI_ENDPOINT": self.url,
            "AZURE_OPENAI_API_KEY": KEY,
        }

    def install(self, monkeypatch):
        """Point this process's envopt at the server."""
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._scripts = ThreadPoolExecutor(64)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._scripts.shutdown(wait=False, cancel_futures=True)
        if self._errors:
            raise self._errors[0]

    async def _start(self):
        app = web.Application(client_max_size=2**27)
        app.router.add_post("/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024, ssl_context=self._tls).start()
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _serve(self, request):
        conversation = read_conversation(request.raw_path, request.headers, await request.json())
        if conversation is None:
            return _error(Reply("no such route", status=404))
        if request.path.endswith(("count_tokens", "input_tokens", "countTokens", "count-tokens:rawPredict")):
            counted = conversation.prompt_usage().prompt
            return web.json_response({"input_tokens": counted, "totalTokens": counted})
        if error := refusal(conversation):
            self.refused.append(error.body["message"])
            return _error(Reply(error=error))
        self.requests.append(conversation)
        number = len(self.requests)
        try:
            reply = await self._loop.run_in_executor(self._scripts, self.script, conversation)
            reply = Reply(reply) if isinstance(reply, str) else reply
            answer = _answer(conversation, reply, number)
        except Exception as error:  # Raised again as the server closes, so that the test shows the cause.
            self._errors.append(error)
            return _error(Reply(f"the script failed: {error!r}", status=400))
        is_free = reply.refusal and reply.refusal != "bio" and not reply.text
        if reply.status == 200 and not (reply.error or is_free):
            self.bills.append(answer.usage)
        await asyncio.sleep(reply.delay)
        if reply.status != 200 or (reply.error and reply.error_after is None):
            return _error(reply)
        body, events = WRITERS[conversation.protocol](
            replace(answer, usage=None) if reply.without_usage else answer
        )
        if reply.error:
            events = failed_stream(conversation.protocol, events[: reply.error_after], reply.error)
            body = events[-1].get("response", events[-1])
        if conversation.stream:
            return await _stream(request, reply, events)
        await _held(reply)
        if reply.break_after is not None and request.transport:
            request.transport.close()
        return web.json_response(body, headers=reply.headers)


def _answer(conversation, reply, number):
    tool, arguments = reply.tool, reply.arguments
    if reply.command is not None:
        tool, arguments = conversation.shell_call(reply.command)
    thought = tokens(reply.reasoning)
    output = reply.output_tokens or 5 + thought + tokens(reply.text) + tokens(json.dumps(arguments))
    limit = conversation.max_output_tokens
    cut = limit is not None and output > limit
    if cut:
        output, tool = limit, None
    usage = reply.usage or conversation.prompt_usage() + Usage(output=output, reasoning=min(thought, output))
    text = reply.text[: 4 * output] if cut else reply.text
    return Answer(
        conversation,
        number,
        text,
        reply.reasoning,
        tool,
        arguments,
        usage,
        cut,
        reply.refusal,
        reply.service_tier,
    )


def _error(reply):
    if reply.error:
        return web.json_response({"type": "error", "error": reply.error.body}, status=reply.error.status)
    kind = {429: "rate_limit_error", 529: "overloaded_error"}.get(reply.status, "api_error")
    body = {"type": "error", "error": {"type": kind, "code": reply.status, "message": reply.text or kind}}
    return web.json_response(body, status=reply.status, headers=reply.headers)


async def _held(reply):
    while reply.hold and not reply.hold.is_set():
        await asyncio.sleep(0.02)


async def _stream(request, reply, events):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"} | reply.headers)
    with suppress(ConnectionError):
        await response.prepare(request)
        for index, event in enumerate(events[: reply.break_after]):
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = json.dumps(event) if isinstance(event, dict) else event
            await response.write(f"{name}data: {data}\n\n".encode())
            if index == 0:
                await _held(reply)
    if reply.break_after is not None and request.transport:
        request.transport.close()
    return response

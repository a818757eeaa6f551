"""Requests in each protocol, as an agent would make them."""

import json
import uuid
from dataclasses import dataclass

import aiohttp

from envopt.budget.account import Account
from envopt.gateway.gateway import Gateway
from envopt.gateway.grant import Access
from tests.model_server import MODEL

PROVIDERS = {"chat": "openai", "responses": "openai", "messages": "anthropic", "gemini": "gemini"}
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}


def request(protocol, prompt="Count the files", *, stream=False, result=None, model=MODEL):
    """A path and a body. With `result`, the conversation goes on after the server's first reply, an `ls`."""
    tool, arguments = {"name": "bash", "description": "Run"}, {"command": "ls"}
    history = [{"role": "user", "content": prompt}]
    body = {"model": model, "stream": stream}
    if protocol == "chat":
        call = {
            "id": "call_1",
            "type": "function",
            "function": {"name": "bash", "arguments": json.dumps(arguments)},
        }
        more = [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call_1", "content": result},
        ]
        messages = [{"role": "system", "content": "Be brief"}, *history, *(more if result else [])]
        tools = [{"type": "function", "function": tool | {"parameters": SCHEMA}}]
        return "/v1/chat/completions", body | {"messages": messages, "tools": tools}
    if protocol == "responses":
        more = [
            {
                "type": "function_call",
                "call_id": "call_1",
                "name": "bash",
                "arguments": json.dumps(arguments),
            },
            {"type": "function_call_output", "call_id": "call_1", "output": result},
        ]
        body |= {"instructions": "Be brief", "tools": [tool | {"type": "function", "parameters": SCHEMA}]}
        return "/v1/responses", body | {"input": history + (more if result else [])}
    if protocol == "messages":
        more = [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "toolu_1", "name": "bash", "input": arguments}],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": result}],
            },
        ]
        body["system"] = [{"type": "text", "text": "Be brief", "cache_control": {"type": "ephemeral"}}]
        body |= {"max_tokens": 32000, "tools": [tool | {"input_schema": SCHEMA}]}
        return "/v1/messages", body | {"messages": history + (more if result else [])}
    more = [
        {"role": "model", "parts": [{"functionCall": {"id": "own-1", "name": "bash", "args": arguments}}]},
        {
            "role": "user",
            "parts": [{"functionResponse": {"id": "own-1", "name": "bash", "response": {"output": result}}}],
        },
    ]
    return f"/v1beta/models/{model}:{'streamGenerateContent?alt=sse' if stream else 'generateContent'}", {
        "systemInstruction": {"parts": [{"text": "Be brief"}]},
        "contents": [{"role": "user", "parts": [{"text": prompt}]}, *(more if result else [])],
        "tools": [{"functionDeclarations": [tool | {"parameters": SCHEMA}]}],
    }


def one_after_another(*replies):
    remaining = iter(replies)
    return lambda _: next(remaining)


@dataclass
class Caller:
    gateway: Gateway
    account: Account
    http: aiohttp.ClientSession

    @property
    def ledger(self):
        return self.account.ledger

    def admit(self, protocol="chat", cap=None, **access):
        access = Access(**{"provider": PROVIDERS[protocol], "models": (MODEL,)} | access)
        return self.gateway.admit(self.account.child(uuid.uuid4().hex, cap), access)

    def open(self, grant, path, body, headers=None):
        headers = {"Authorization": f"Bearer {grant.token}"} | (headers or {})
        return self.http.post(self.gateway.url + path, json=body, headers=headers)

    async def post(self, grant, path, body, headers=None):
        """The status and text of the reply."""
        async with self.open(grant, path, body, headers) as response:
            return response.status, await response.text()

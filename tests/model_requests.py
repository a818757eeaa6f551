"""How the scripted model server reads a request."""

import json
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from envopt.core.values import Usage


def tokens(text):
    return (len(text.encode(errors="replace")) + 3) // 4


@dataclass
class Message:
    role: str
    """`system`, `user`, `assistant` or `tool`. An assistant's text includes its tool calls."""
    text: str


@dataclass
class Conversation:
    """One request, the same whatever its protocol."""

    protocol: str
    path: str
    headers: dict
    """With lower-case names."""
    body: dict
    model: str
    messages: list = field(default_factory=list)
    definitions: list = field(default_factory=list)

    @property
    def tools(self):
        return [tool["name"] for tool in self.definitions if "name" in tool]

    @property
    def system(self):
        return "\n".join(self._said("system"))

    @property
    def prompts(self):
        """The user's messages. A CLI adds its own text to them."""
        return self._said("user")

    @property
    def prompt(self):
        return "\n".join(self.prompts)

    @property
    def outputs(self):
        """The results of the tool calls so far."""
        return self._said("tool")

    @property
    def turn(self):
        """How many replies the model has given."""
        return len(self._said("assistant"))

    @property
    def text(self):
        return "\n".join(message.text for message in self.messages)

    @property
    def stream(self):
        return bool(self.body.get("stream")) or ":streamGenerateContent" in self.path

    @property
    def max_output_tokens(self):
        fields = self.body | self.body.get("generationConfig", {})
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
        return next((fields[name] for name in names if fields.get(name)), None)

    def shell_call(self, command):
        """The name and arguments of a call that runs `command` in this harness."""
        calls = {
            "bash": {"command": command},
            "Bash": {"command": command, "description": "Run"},
            "run_shell_command": {"command": command},
            "exec_command": {"cmd": command},
            "exec": f"text(await tools.exec_command({json.dumps({'cmd': command})}))",
        }
        name = next((name for name in calls if name in self.tools), None)
        assert name, f"no shell tool among {self.tools}"
        if name == "bash" and '"description": {' in json.dumps(self.definitions[self.tools.index(name)]):
            return name, calls["Bash"]
        return name, calls[name]

    def prompt_usage(self):
        """Four bytes a token. All before the last reply is cached, so a bill depends on no other session."""
        sizes = [4 + tokens(message.text) for message in self.messages]
        tools = tokens(json.dumps(self.definitions))
        replies = [index for index, message in enumerate(self.messages) if message.role == "assistant"]
        total, read = tools + sum(sizes), tools + sum(sizes[: replies[-1]]) if replies else 0
        if self.protocol != "messages":
            return Usage(input=total - read, cache_read=read)
        request = json.dumps(self.body)
        if '"cache_control": {' not in request:
            return Usage(input=total)
        written = total - read - 3
        hour = written if '"ttl": "1h"' in request else 0
        return Usage(input=3, cache_read=read, cache_write=written, cache_write_1h=hour)

    def add(self, role, text):
        role = {"developer": "system", "model": "assistant"}.get(role, role)
        if role == "assistant" and self.messages and self.messages[-1].role == role:
            self.messages[-1].text += f"\n{text}"
        elif text or role in ("assistant", "tool"):
            self.messages.append(Message(role, text))

    def _said(self, role):
        return [message.text for message in self.messages if message.role == role]


def read_conversation(path, headers, body):
    for pattern, protocol, read in _READERS:
        if match := re.search(pattern, path):
            model = unquote(match[1]) if match.groups() else body.get("model", "")
            lowered = {name.lower(): value for name, value in headers.items()}
            conversation = Conversation(protocol, path, lowered, body, model)
            read(conversation, body)
            return conversation
    return None


def _text(content):
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def _read_chat(conversation, body):
    conversation.definitions = [tool.get("function", tool) for tool in body.get("tools", [])]
    for message in body.get("messages", []):
        calls = "".join(call["function"]["arguments"] for call in message.get("tool_calls") or [])
        conversation.add(message["role"], _text(message.get("content")) + calls)


def _read_messages(conversation, body):
    conversation.definitions = body.get("tools", [])
    conversation.add("system", _text(body.get("system")))
    for message in body.get("messages", []):
        blocks = message["content"] if isinstance(message["content"], list) else []
        for block in blocks:
            if block["type"] == "tool_result":
                conversation.add("tool", _text(block.get("content")))
        calls = "".join(json.dumps(block["input"]) for block in blocks if block["type"] == "tool_use")
        conversation.add(message["role"], _text(message["content"]) + calls)


def _read_responses(conversation, body):
    items = body.get("input", [])
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    for tool in (tool for holder in [body, *items] for tool in holder.get("tools", [])):
        inner = [member | {"namespace": tool["name"]} for member in tool.get("tools", [])]
        conversation.definitions += inner or [tool]
    conversation.add("system", body.get("instructions"))
    for item in items:
        kind = item.get("type", "message")
        if kind == "message":
            conversation.add(item["role"], _text(item["content"]))
        elif kind.endswith("_output"):
            conversation.add("tool", _text(item.get("output")))
        elif kind.endswith("_call"):
            conversation.add("assistant", str(item.get("arguments") or item.get("input")))


def _read_gemini(conversation, body):
    body = body.get("generateContentRequest", body)
    conversation.definitions = [
        f for tool in body.get("tools", []) for f in tool.get("functionDeclarations", [])
    ]
    conversation.add("system", _text(body.get("systemInstruction", {}).get("parts")))
    for content in body.get("contents", []):
        for part in content["parts"]:
            if response := part.get("functionResponse", {}).get("response"):
                conversation.add("tool", response.get("output") or json.dumps(response))
        calls = "".join(
            json.dumps(part["functionCall"]["args"]) for part in content["parts"] if "functionCall" in part
        )
        conversation.add(content.get("role", "user"), _text(content["parts"]) + calls)


_READERS = [
    (r"/chat/completions", "chat", _read_chat),
    (r"/responses", "responses", _read_responses),
    (r"/messages", "messages", _read_messages),
    (r"/publishers/anthropic/models/([^:]+):", "messages", _read_messages),
    (r"/models/([^:]+):", "gemini", _read_gemini),
]

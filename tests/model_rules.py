"""What the real providers refuse, in their own words, so that the scripted server refuses it too."""

import json
import re
from dataclasses import dataclass

CLOUD_REFUSES = {
    "advanced-tool-use-2025-11-20",
    "prompt-caching-scope-2026-01-05",
    "redact-thinking-2026-02-12",
}


@dataclass
class Error:
    status: int
    body: dict


def _error(status, kind, message, **more):
    return Error(status, {"type": kind, "message": message} | more)


def _invalid(message, **more):
    return _error(400, "invalid_request_error", message, **more)


RATE_LIMIT = _error(
    429, "rate_limit_error", "Rate limit reached for tokens per min.", code="rate_limit_exceeded"
)
OVERLOADED = _error(529, "overloaded_error", "Overloaded")
TOO_LONG = _invalid("Your input exceeds the limit of this model.", code="context_length_exceeded")
OUT_OF_MONEY = {
    "own limit": _invalid("You have reached your specified API usage limits."),
    "workspace limit": _invalid("You have reached your specified workspace API usage limits."),
    "tier limit": _error(
        429, "rate_limit_error", "Paused.", details={"error_code": "enforced_spend_limit_reached"}
    ),
    "project limit": _error(429, "requests", "Paused.", code="project_spend_limit_exceeded"),
    "no quota": _error(429, "insufficient_quota", "You exceeded your quota.", code="insufficient_quota"),
}


def refusal(conversation):
    """The error with which a provider answers this request, or None."""
    rules = {"chat": _chat, "responses": _responses, "messages": _messages}.get(conversation.protocol)
    message = next(rules(conversation, conversation.body), None) if rules else None
    return message and _invalid(message)


def _chat(conversation, body):
    version = re.match(r"gpt-(\d(\.\d)?)\b", conversation.model)
    version = float(version[1]) if version else 0
    effort = body.get("reasoning_effort", "medium" if version >= 5.6 else "none")
    if body.get("tools") and version >= 5.4 and effort != "none":
        yield (
            f"Function tools with reasoning_effort are not supported for {conversation.model} in "
            "/v1/chat/completions. Use /v1/responses or set reasoning_effort to none."
        )
    if version >= 5 and "max_tokens" in body:
        yield "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."


def _responses(conversation, body):
    if (
        conversation.path.startswith("/openai/")
        and "x-openai-internal-codex-responses-lite" in conversation.headers
    ):
        yield "X-OpenAI-Internal-Codex-Responses-Lite only supports function tools and custom tools."
    if conversation.model.startswith("gpt-4") and "reasoning.encrypted_content" in body.get("include", ()):
        yield "Encrypted content is not supported with this model."
    items = body["input"] if isinstance(body.get("input"), list) else []
    answered = {item["call_id"] for item in items if item.get("type") == "function_call_output"}
    for item in items:
        if (
            item.get("type") == "reasoning"
            and body.get("store") is False
            and not item.get("encrypted_content")
        ):
            yield f"Item with id '{item.get('id')}' not found: `store` is set to false."
        if item.get("type") == "function_call" and item["call_id"] not in answered:
            yield f"No tool output found for function call {item['call_id']}."


def _messages(conversation, body):
    asked = body.get("anthropic_beta") or conversation.headers.get("anthropic-beta", "").split(",")
    if "anthropic_version" in body and CLOUD_REFUSES & set(map(str.strip, asked)):
        yield "invalid beta flag"
    if "max_tokens" not in body:
        yield "max_tokens: Field required"
    if body.get("output_config", {}).get("effort") and re.search("(haiku|sonnet)-4-5", conversation.model):
        yield "This model does not support the effort parameter."
    if body.get("thinking", {}).get("budget_tokens", 0) >= body["max_tokens"]:
        yield "`max_tokens` must be greater than `thinking.budget_tokens`."
    if json.dumps(body).count('"cache_control": {') > 4:
        yield "A maximum of 4 blocks with cache_control may be provided."
    blocks = [
        block for one in body["messages"] if isinstance(one["content"], list) for block in one["content"]
    ]
    answered = {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}
    for block in blocks:
        if block["type"] == "tool_use" and block["id"] not in answered:
            yield f"`tool_use` ids were found without `tool_result` blocks immediately after: {block['id']}."

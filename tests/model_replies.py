"""How the scripted model server writes a reply. Each writer gives the whole reply, and its stream."""

import json
from dataclasses import dataclass

from envopt.core.values import Usage
from tests.model_requests import Conversation


@dataclass
class Answer:
    conversation: Conversation
    number: int
    text: str
    reasoning: str
    tool: str | None
    arguments: dict | str
    usage: Usage | None
    cut: bool
    refusal: str | None = None
    service_tier: str | None = None

    @property
    def argument_text(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


def _pieces(text, size=24):
    return [text[start : start + size] for start in range(0, len(text), size)]


def _chat(answer):
    head = {"id": f"chatcmpl-{answer.number}", "created": 1, "model": answer.conversation.model}
    message = {"role": "assistant", "content": answer.text or None}
    deltas = [{"role": "assistant", "content": ""}]
    if answer.reasoning:
        message["reasoning_content"] = answer.reasoning
        deltas.append({"reasoning_content": answer.reasoning})
    deltas += [{"content": piece} for piece in _pieces(answer.text)]
    if answer.tool:
        call = {"id": f"call_{answer.number}", "type": "function"}
        message["tool_calls"] = [
            call | {"function": {"name": answer.tool, "arguments": answer.argument_text}}
        ]
        parts = [call | {"function": {"name": answer.tool, "arguments": ""}}]
        parts += [{"function": {"arguments": piece}} for piece in _pieces(answer.argument_text)]
        deltas += [{"tool_calls": [{"index": 0} | part]} for part in parts]
    finish = "length" if answer.cut else "tool_calls" if answer.tool else "stop"
    body = head | {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    }
    head["object"] = "chat.completion.chunk"
    events = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if usage := answer.usage:
        body["usage"] = {
            "prompt_tokens": usage.prompt,
            "completion_tokens": usage.output,
            "total_tokens": usage.prompt + usage.output,
            "prompt_tokens_details": {
                "cached_tokens": usage.cache_read,
                "cache_write_tokens": usage.cache_write,
            },
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
        }
        if answer.conversation.body.get("stream_options", {}).get("include_usage"):
            events.append(head | {"choices": [], "usage": body["usage"]})
    return body, [*events, "[DONE]"]


def _messages_blocks(answer):
    """Each block whole, as it starts, and its deltas."""
    if answer.reasoning:
        block = {"type": "thinking", "thinking": answer.reasoning, "signature": "c2ln"}
        deltas = [
            {"type": "thinking_delta", "thinking": answer.reasoning},
            {"type": "signature_delta", "signature": "c2ln"},
        ]
        yield block, block | {"thinking": "", "signature": ""}, deltas
    if answer.text:
        block = {"type": "text", "text": answer.text}
        yield block, block | {"text": ""}, [{"type": "text_delta", "text": p} for p in _pieces(answer.text)]
    if answer.tool:
        block = {
            "type": "tool_use",
            "id": f"toolu_{answer.number}",
            "name": answer.tool,
            "input": answer.arguments,
        }
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in _pieces(answer.argument_text)]
        yield block, block | {"input": {}}, deltas


def _messages(answer):
    head = {
        "id": f"msg_{answer.number}",
        "type": "message",
        "role": "assistant",
        "model": answer.conversation.model,
    }
    stop = {
        "stop_reason": "max_tokens" if answer.cut else "tool_use" if answer.tool else "end_turn",
        "stop_sequence": None,
    }
    if answer.refusal:
        stop |= {"stop_reason": "refusal", "stop_details": {"type": "refusal", "category": answer.refusal}}
    body = head | stop | {"content": []}
    start, end = head | {"content": [], "stop_reason": None}, {"type": "message_delta", "delta": stop}
    if usage := answer.usage:
        final = {"output_tokens": usage.output, "output_tokens_details": {"thinking_tokens": usage.reasoning}}
        start["usage"] = {
            "input_tokens": usage.input,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "cache_creation": {
                "ephemeral_5m_input_tokens": usage.cache_write - usage.cache_write_1h,
                "ephemeral_1h_input_tokens": usage.cache_write_1h,
            },
            "output_tokens": 1,
        }
        body["usage"], end["usage"] = start["usage"] | final, final
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, (block, empty, deltas) in enumerate(_messages_blocks(answer)):
        body["content"].append(block)
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    return body, [*events, end, {"type": "message_stop"}]


def _responses_items(answer):
    """Each item whole, as it starts, and the events between."""
    if answer.reasoning:
        summary = [{"type": "summary_text", "text": answer.reasoning}]
        item = {
            "type": "reasoning",
            "id": f"rs_{answer.number}",
            "summary": summary,
        }
        if "reasoning.encrypted_content" in answer.conversation.body.get("include", ()):
            item["encrypted_content"] = "c2ln"
        yield item, item | {"summary": []}, []
    if answer.text:
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        item = {"type": "message", "id": f"msg_{answer.number}", "role": "assistant", "status": "completed"}
        events = [
            {"type": "response.content_part.added", "part": part | {"text": ""}},
            *({"type": "response.output_text.delta", "delta": piece} for piece in _pieces(answer.text)),
            {"type": "response.output_text.done", "text": answer.text},
            {"type": "response.content_part.done", "part": part},
        ]
        yield item | {"content": [part]}, item | {"content": []}, [e | {"content_index": 0} for e in events]
    if answer.tool:
        offered = next((t for t in answer.conversation.definitions if t.get("name") == answer.tool), {})
        kind, key = (
            ("custom_tool_call", "input")
            if offered.get("type") == "custom"
            else ("function_call", "arguments")
        )
        item = {
            "type": kind,
            "id": f"fc_{answer.number}",
            "call_id": f"call_{answer.number}",
            "name": answer.tool,
        }
        if offered.get("namespace", "functions") != "functions":
            item["namespace"] = offered["namespace"]
        events = [{"type": f"response.{kind}_{key}.delta", "delta": p} for p in _pieces(answer.argument_text)]
        events.append({"type": f"response.{kind}_{key}.done", key: answer.argument_text})
        yield item | {key: answer.argument_text, "status": "completed"}, item | {key: ""}, events


def _responses(answer):
    head = {
        "id": f"resp_{answer.number}",
        "object": "response",
        "created_at": 1,
        "model": answer.conversation.model,
    }
    body = head | {"status": "incomplete" if answer.cut else "completed", "output": [], "error": None}
    body["service_tier"] = answer.service_tier or answer.conversation.body.get("service_tier", "default")
    body["incomplete_details"] = {"reason": "max_output_tokens"} if answer.cut else None
    if usage := answer.usage:
        body["usage"] = {
            "input_tokens": usage.prompt,
            "input_tokens_details": {
                "cached_tokens": usage.cache_read,
                "cache_write_tokens": usage.cache_write,
            },
            "output_tokens": usage.output,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
            "total_tokens": usage.prompt + usage.output,
        }
    events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    for index, (item, empty, between) in enumerate(_responses_items(answer)):
        body["output"].append(item)
        events.append({"type": "response.output_item.added", "output_index": index, "item": empty})
        events += [event | {"output_index": index, "item_id": item["id"]} for event in between]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{body['status']}", "response": body})
    return body, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _gemini(answer):
    def chunk(parts, last):
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
        if last:
            candidate["finishReason"] = "MAX_TOKENS" if answer.cut else "STOP"
        body = {
            "candidates": [candidate],
            "modelVersion": answer.conversation.model,
            "responseId": f"r{answer.number}",
        }
        if usage := answer.usage:
            body["usageMetadata"] = {"promptTokenCount": usage.prompt, "totalTokenCount": usage.prompt}
        if usage and last:
            body["usageMetadata"] |= {
                "cachedContentTokenCount": usage.cache_read,
                "candidatesTokenCount": usage.output - usage.reasoning,
                "thoughtsTokenCount": usage.reasoning,
                "totalTokenCount": usage.prompt + usage.output,
            }
        return body

    thoughts = [{"text": answer.reasoning, "thought": True}] if answer.reasoning else []
    calls = [{"functionCall": {"name": answer.tool, "args": answer.arguments}}] if answer.tool else []
    whole = thoughts + ([{"text": answer.text}] if answer.text else []) + calls
    parts = thoughts + [{"text": piece} for piece in _pieces(answer.text)] + calls
    return chunk(whole, True), [*(chunk([part], False) for part in parts[:-1]), chunk(parts[-1:], True)]


def failed_stream(protocol, events, error):
    """A stream that has begun with status 200, and ends with this error."""
    if protocol == "responses":
        failed = {"status": "failed", "output": [], "usage": None, "error": error.body}
        return [*events, {"type": "response.failed", "response": events[0]["response"] | failed}]
    if protocol == "messages":
        return [*events, {"type": "error", "error": error.body}]
    return [*events, {"error": error.body | ({"code": error.status} if protocol == "gemini" else {})}]


WRITERS = {"chat": _chat, "messages": _messages, "responses": _responses, "gemini": _gemini}

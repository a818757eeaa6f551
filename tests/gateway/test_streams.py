import json

import pytest

from envopt.gateway.calls import Call, find_endpoint
from envopt.gateway.streams import StreamReader
from envopt.trajectory.wire import chat


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_events_pass_unchanged_however_they_are_split(line_end, size):
    pieces = [json.dumps({"choices": [{"delta": {"content": text}}]}, ensure_ascii=False) for text in "añ語"]
    lines = [
        ": still here",
        "data: not json",
        "data: []",
        *(f"data:{piece}" for piece in pieces),
        "data: [DONE]",
    ]
    data = (line_end * 2).join(lines).encode()
    reader = StreamReader(Call(find_endpoint("/v1/chat/completions"), {}), redact=bytes)
    passed = b"".join(reader.feed(data[start : start + size]) for start in range(0, len(data), size))
    assert passed + reader.flush() == data
    assert reader.ended and chat.read_reply(reader.reply).message == "añ語"


def test_a_byte_order_mark_does_not_hide_the_first_event():
    reader = StreamReader(Call(find_endpoint("/v1/chat/completions"), {}), redact=bytes)
    reader.feed('data: {"choices": [{"delta": {"content": "first"}}]}\n\n'.encode("utf-8-sig"))
    assert chat.read_reply(reader.reply).message == "first"

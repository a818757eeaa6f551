"""The providers' own clients, through the gateway. They are imported late, since that takes seconds."""

import pytest

from tests.gateway.callers import request
from tests.model_server import MODEL, Reply, in_turn

LOOK = Reply("Looking.", command="ls", reasoning="A listing will show it.")


async def with_anthropic(url, token, stream):
    import anthropic

    body = request("messages")[1] | {"max_tokens": 1000}
    del body["stream"]
    async with anthropic.AsyncAnthropic(base_url=url, api_key=token) as client:

        async def ask():
            if not stream:
                return await client.messages.create(**body)
            async with client.messages.stream(**body) as events:
                return await events.get_final_message()

        assert (await client.messages.count_tokens(model=MODEL, messages=body["messages"])).input_tokens
        first = await ask()
        result = {"type": "tool_result", "tool_use_id": first.content[-1].id, "content": "a.txt"}
        body["messages"] += [
            {"role": "assistant", "content": first.content},
            {"role": "user", "content": [result]},
        ]
        return (await ask()).content[0].text


async def with_responses(url, token, stream):
    import openai

    body = request("responses")[1] | {"store": False, "include": ["reasoning.encrypted_content"]}
    del body["stream"]
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=token) as client:

        async def ask():
            if not stream:
                return await client.responses.create(**body)
            async with client.responses.stream(**body) as events:
                return await events.get_final_response()

        output = (await ask()).output
        body["input"] += [
            *output,
            {"type": "function_call_output", "call_id": output[-1].call_id, "output": "a.txt"},
        ]
        return (await ask()).output_text


async def with_chat(url, token, stream):
    import openai

    body = request("chat")[1]
    del body["stream"]
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=token) as client:

        async def ask():
            if not stream:
                return (await client.chat.completions.create(**body)).choices[0].message
            async with client.chat.completions.stream(**body) as events:
                return (await events.get_final_completion()).choices[0].message

        first = await ask()
        body["messages"] += [
            first,
            {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": "a.txt"},
        ]
        return (await ask()).content


async def with_gemini(url, token, stream):
    from google import genai

    async with genai.Client(api_key=token, vertexai=False, http_options={"base_url": url}).aio as client:
        chat = client.chats.create(
            model=MODEL, config={"tools": [{"function_declarations": [{"name": "bash"}]}]}
        )

        async def ask(message):
            if not stream:
                return await chat.send_message(message)
            return [chunk async for chunk in await chat.send_message_stream(message)][-1]

        [call] = (await ask("Count the files")).function_calls
        return (
            await ask(genai.types.Part.from_function_response(name=call.name, response={"output": "a.txt"}))
        ).text


CLIENTS = {"messages": with_anthropic, "responses": with_responses, "chat": with_chat, "gemini": with_gemini}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("protocol", CLIENTS)
async def test_a_tool_call_and_an_answer(caller, server, protocol, stream):
    server.script, grant = in_turn(LOOK, "One file."), caller.admit(protocol)
    assert await CLIENTS[protocol](caller.gateway.url, grant.token, stream) == "One file."
    assert server.requests[-1].outputs == ["a.txt"]
    assert caller.ledger.totals().usage == server.usage
    assert caller.ledger.spent_usd == pytest.approx(server.cost_usd)


@pytest.mark.parametrize("protocol", CLIENTS)
async def test_a_refusal_by_the_gateway_is_understood(caller, server, protocol):
    with pytest.raises(Exception, match=r"403.*envopt refused the call"):
        await CLIENTS[protocol](caller.gateway.url, caller.admit(protocol, cap=0.001).token, False)
    assert not server.requests

import pytest

from tests.gateway.callers import PROVIDERS, request
from tests.model_server import Reply, in_turn

every_protocol = pytest.mark.parametrize("protocol", PROVIDERS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


@every_protocol
@streamed_or_not
async def test_ledger_and_trajectory_match_the_server(desk, server, protocol, stream):
    answer = "There are two files, a.txt and ü.txt."
    server.script = in_turn(Reply(command="ls", reasoning="Look first."), answer)
    async with desk.admit(protocol) as ticket:
        for result in (None, "a.txt ü.txt"):
            status, _ = await desk.post(ticket, *request(protocol, stream=stream, result=result))
            assert status == 200

    assert ticket.failure is None
    assert ticket.usage == server.usage == desk.ledger.totals().usage
    assert ticket.usage.cache_read and ticket.usage.reasoning
    assert ticket.spent_usd == desk.ledger.spent_usd == pytest.approx(server.cost_usd, rel=1e-12)
    assert desk.ledger.unsettled_usd == 0
    trajectory = ticket.trajectory("shell")
    system, user, first, last = trajectory.turns
    assert (system.message, user.message, last.message) == ("Be brief", "Count the files", answer)
    [call] = first.tool_calls
    assert (call.name, call.arguments, call.result) == ("bash", {"command": "ls"}, "a.txt ü.txt")
    assert first.reasoning == "Look first."
    assert [turn.usage for turn in trajectory.calls()] == server.bills
    assert trajectory.tool_definitions[0]["function"]["name"] == "bash"

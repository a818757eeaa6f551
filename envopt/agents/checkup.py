"""One tiny real task, through the sandbox and the gateway, before a run spends real money."""

import secrets
import tempfile
from pathlib import Path

from envopt.agents.agent import Agent
from envopt.agents.harness import harness_of
from envopt.agents.runtime import Runtime, check_agent, open_runtime
from envopt.agents.session import Plan, Reply, Session, open_session
from envopt.agents.settings import Limits, Settings
from envopt.core.errors import BadInput, EnvoptError
from envopt.core.scratch import own_folder
from envopt.core.values import Json, Status, Usage, Value
from envopt.sandbox.base import Tree
from envopt.store.run import Run
from envopt.trajectory.wire.base import count

PROMPT = "Run `cat code.txt`, and reply with the code on its last line."
FOLLOW_UP = "Reply with that code once more."
SECONDS = 120
SMALL_BUDGET_USD = 1.0
SMALL_OUTPUT_TOKENS = 2048
"""The limit on a reply under a small budget, which the usual worst case would not fit."""

# About 4,600 tokens, since some models cache no prompt below 4,096.
_FILLER = "\n".join([" ".join(map(str, range(10, 56)))] * 50)
_ANTHROPIC_COUNTS = (
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "output_tokens",
)


class Checkup(Value):
    agent: str
    status: Status
    detail: str
    """The cause, where the status is not `done`."""
    passed: bool
    """The agent read the code with a tool, and gave it."""
    tool_calls: int
    billed: tuple[Json, ...]
    """The provider's usage for each call, as it came."""
    billed_tokens: int
    billed_usd: float | None
    """Few providers state a cost. OpenRouter does."""
    ledger: Usage
    spent_usd: float
    unsettled_usd: float
    prompt_tokens: int | None
    """Of the agent's first call: the harness's instructions and tools, and one line of task."""
    guessed_cache_rates: bool


async def check_up(target: str, settings: Settings) -> Checkup:
    """Raises BadInput. Any other failure is a result."""
    if not harness_of(Agent.parse(target)).metered or not Agent.parse(target).model:
        raise BadInput(f"--target {target} calls no model: write HARNESS:PROVIDER/MODEL")
    agent = check_agent(target, settings, "target")
    if settings.max_output_tokens is None and (settings.budget or 0) < SMALL_BUDGET_USD:
        settings = settings.model_copy(update={"max_output_tokens": SMALL_OUTPUT_TOKENS})
    with (
        tempfile.TemporaryDirectory(dir=own_folder()) as folder,
        Run.create(Path(folder, "run"), "doctor", {}) as run,
    ):
        workspace, code = Path(folder, "workspace"), secrets.token_hex(4)
        workspace.mkdir()
        (workspace / "code.txt").write_text(f"{_FILLER}\nThe code is {code}\n")
        async with open_runtime(run, settings) as runtime:
            plan = Plan(
                "doctor", agent, runtime.account, Limits(turns=8), trees=(Tree(workspace),), stop_at_cut=True
            )
            known = runtime.gateway.protocols(agent.provider or "", agent.model or "")
            found = await _attempt(runtime, plan, code)
            if runtime.gateway.protocols(agent.provider or "", agent.model or "") != known:
                return await _attempt(runtime, plan, code)  # The server has asked for another protocol.
            return found


async def _attempt(runtime: Runtime, plan: Plan, code: str) -> Checkup:
    session = None
    try:
        async with open_session(runtime, plan) as session:
            reply = await session.send(PROMPT, timeout=SECONDS)
            if (
                reply.status == "done"
                and not session.grant.usage.cache_read
                and "resume" in session.harness.features
            ):
                await session.send(
                    FOLLOW_UP, timeout=SECONDS
                )  # Only now is the prompt long enough to be cached.
    except BadInput:
        raise
    except EnvoptError as error:
        reply = Reply(status="error", detail=str(error))
    return _read(runtime, plan.agent, session, reply, code)


def _read(runtime: Runtime, agent: Agent, session: Session | None, reply: Reply, code: str) -> Checkup:
    turns = session.trajectory().turns if session else []
    billed = session.grant.billed if session else []
    costs = [usage["cost"] for usage in billed if isinstance(usage.get("cost"), int | float)]
    ledger = runtime.account.ledger.totals()
    return Checkup(
        agent=str(agent),
        status=reply.status,
        detail=reply.detail,
        passed=code in reply.text,
        tool_calls=sum(len(turn.tool_calls) for turn in turns),
        billed=tuple(billed),
        billed_tokens=sum(map(_total_tokens, billed)),
        billed_usd=sum(costs) if costs else None,
        ledger=ledger.usage,
        spent_usd=ledger.spent_usd,
        unsettled_usd=ledger.unsettled_usd,
        prompt_tokens=next((turn.usage.prompt for turn in turns if turn.usage), None),
        guessed_cache_rates=runtime.gateway.prices.guesses_cache_rates(agent.model or "", ledger.usage),
    )


def _total_tokens(usage: Json) -> int:
    """The provider's own total, read apart from the meter so that the two can be compared."""
    total = count(usage, "total_tokens") or count(usage, "totalTokenCount")
    return total or sum(
        count(usage, name) for name in (*_ANTHROPIC_COUNTS, "prompt_tokens", "completion_tokens")
    )

"""Trajectories as ATIF, Harbor's interchange format. What it has no field for goes under `extra`."""

from pydantic import ValidationError

from envopt.core.choices import SMALL_HARNESS
from envopt.core.errors import BadInput, explain
from envopt.core.values import Json, Usage
from envopt.trajectory.model import ToolCall, Trajectory, Turn
from envopt.trajectory.wire.base import Prompt, amount, arguments_of, as_context, count, dig, objects, text_of

VERSION = "ATIF-v1.8"
_EXTRAS = {"task", "guide", "brief", "tool_list", "harness_tokens"}
_NO_TURNS = {"source": "system", "message": "", "extra": {"placeholder": True}}


def to_atif(trajectory: Trajectory, trajectory_id: str | None = None) -> Json:
    # ATIF demands a step, even of a session that ended before its first call.
    steps = [_write_step(turn, number) for number, turn in enumerate(trajectory.turns, 1)]
    steps = steps or [{"step_id": 1} | _NO_TURNS]
    subagents = [
        to_atif(subagent, f"{trajectory_id or 'subagent'}-{number}")
        for number, subagent in enumerate(trajectory.subagents, 1)
    ]
    agent = _known(
        name=trajectory.harness,
        version=trajectory.version,
        model_name=trajectory.model,
        tool_definitions=trajectory.tool_definitions or None,
    )
    return _known(
        schema_version=VERSION,
        session_id=trajectory.session_id,
        trajectory_id=trajectory_id,
        agent=agent,
        steps=steps,
        final_metrics=_write_totals(trajectory.calls()) | {"total_steps": len(steps)},
        subagent_trajectories=subagents or None,
        extra=trajectory.model_dump(include=_EXTRAS, exclude_defaults=True) or None,
    )


def _known(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _write_step(turn: Turn, number: int) -> Json:
    step = _known(step_id=number, source=turn.source, message=turn.message, timestamp=turn.timestamp)
    if turn.source != "agent":
        return step
    calls, results = [], []
    for position, call in enumerate(turn.tool_calls, 1):
        call_id = call.id or f"call-{number}-{position}"
        calls.append({"tool_call_id": call_id, "function_name": call.name, "arguments": call.arguments})
        if call.result is not None:
            extra = {"is_error": True} if call.failed else None
            results.append(_known(source_call_id=call_id, content=call.result, extra=extra))
    return step | _known(
        model_name=turn.model,
        reasoning_content=turn.reasoning or None,
        tool_calls=calls or None,
        observation={"results": results} if results else None,
        metrics=_write_usage(turn.usage) | _known(cost_usd=turn.cost_usd) or None,
    )


def _write_usage(usage: Usage | None) -> Json:
    if usage is None:
        return {}
    extra = _known(
        cache_creation_input_tokens=usage.cache_write or None,
        cache_creation={"ephemeral_1h_input_tokens": usage.cache_write_1h} if usage.cache_write_1h else None,
        reasoning_output_tokens=usage.reasoning or None,
    )
    return _known(
        prompt_tokens=usage.prompt,
        cached_tokens=usage.cache_read,
        completion_tokens=usage.output,
        extra=extra or None,
    )


def _write_totals(calls: list[Turn]) -> Json:
    """A total is left out where any of its parts is unknown."""
    totals: Json = {}
    usages = [call.usage for call in calls if call.usage is not None]
    if calls and len(usages) == len(calls):
        usage = sum(usages, Usage())
        totals["total_prompt_tokens"] = usage.prompt
        totals["total_cached_tokens"] = usage.cache_read
        totals["total_completion_tokens"] = usage.output
    costs = [call.cost_usd for call in calls if call.cost_usd is not None]
    if calls and len(costs) == len(calls):
        totals["total_cost_usd"] = sum(costs)
    return totals


def from_atif(document: Json) -> Trajectory:
    """Read any ATIF version. Copied context is text that the model read, and is not billed again."""
    if not isinstance(dig(document, "steps"), list):
        raise BadInput("this is not an ATIF trajectory: it has no list of steps")
    model = dig(document, "agent", "model_name")
    try:
        return Trajectory(
            harness=dig(document, "agent", "name") or "unknown",
            version=str(dig(document, "agent", "version") or "unknown"),
            model=model,
            session_id=document.get("session_id"),
            tool_definitions=objects(dig(document, "agent", "tool_definitions")),
            turns=[turn for step in objects(document["steps"]) for turn in _read_step(step)],
            subagents=[from_atif(subagent) for subagent in objects(document.get("subagent_trajectories"))],
            task=text_of(dig(document, "extra", "task")),
            guide=text_of(dig(document, "extra", "guide")),
            brief=text_of(dig(document, "extra", "brief")),
            tool_list=text_of(dig(document, "extra", "tool_list")),
            harness_tokens=count(document, "extra", "harness_tokens") or SMALL_HARNESS,
        )
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise BadInput(f"this is not a valid ATIF trajectory: {cause}") from None


def _read_step(step: Json) -> list[Turn]:
    """The step's own turn, then one for each result that answers no tool call."""
    if dig(step, "extra", "placeholder"):
        return []
    calls = [
        ToolCall(
            id=str(call.get("tool_call_id", "")),
            name=call.get("function_name", ""),
            arguments=arguments_of(call.get("arguments")),
        )
        for call in objects(step.get("tool_calls"))
    ]
    turn = Turn(
        source=step.get("source", ""),
        message=text_of(step.get("message")),
        reasoning=text_of(step.get("reasoning_content")),
        tool_calls=calls,
        model=step.get("model_name"),
        usage=_read_usage(step.get("metrics")),
        cost_usd=None if dig(step, "metrics", "cost_usd") is None else amount(step, "metrics", "cost_usd"),
        timestamp=step.get("timestamp"),
    )
    read = Prompt(turns=[turn])
    for result in objects(dig(step, "observation", "results")):
        failed = bool(dig(result, "extra", "is_error"))
        read.add_result(result.get("source_call_id"), text_of(result.get("content")), failed=failed)
    for loose in read.loose_results:
        read.add_message("user", loose.result or "")
    if step.get("is_copied_context") or step.get("llm_call_count") == 0:
        read.turns[0] = as_context(turn)
    return read.turns


def _read_usage(metrics: object) -> Usage | None:
    if dig(metrics, "prompt_tokens") is None and dig(metrics, "completion_tokens") is None:
        return None
    extra, read = dig(metrics, "extra"), count(metrics, "cached_tokens")
    # Harbor's converters for Claude Code and for Codex each have a name for cache writes.
    written = count(extra, "cache_creation_input_tokens") or count(extra, "cache_write_input_tokens")
    return Usage(
        input=max(0, count(metrics, "prompt_tokens") - read - written),
        cache_read=read,
        cache_write=written,
        cache_write_1h=min(written, count(extra, "cache_creation", "ephemeral_1h_input_tokens")),
        output=count(metrics, "completion_tokens"),
        reasoning=count(extra, "reasoning_output_tokens") or count(extra, "reasoning_tokens"),
    )

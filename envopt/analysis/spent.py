"""What one conversation cost from some moment on, by its agent's own logs."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from envopt.analysis.charges import reference_bill
from envopt.analysis.profile import Pricing
from envopt.analysis.trial import Spent
from envopt.budget.prices import Prices
from envopt.core.errors import BadInput
from envopt.trajectory.logs.read import Logs
from envopt.trajectory.model import Turn


def spent_since(files: Sequence[Path], since: float, prices: Prices) -> Spent | None:
    """None if no file is a log. A fork's log repeats its parent's calls, which are from before it began."""
    calls: list[Turn] = []
    has_earlier = False
    try:
        logs = Logs(files)
        pricing = Pricing(logs, prices, None)
        for logged in logs:
            if not (logged.from_totals and has_earlier):
                pricing.settle(logged)
                own = [call for call in logged.trajectory.calls() if not _is_before(call, since)]
                has_earlier |= len(own) < len(logged.trajectory.calls())
                calls += own
    except BadInput:
        return None
    billed = [
        (call.cost_usd, call.usage) for call in calls if call.usage and call.usage.prompt + call.usage.output
    ]
    dollars = [usd for usd, _ in billed if usd is not None]
    return Spent(
        usd=sum(dollars) if len(dollars) == len(billed) else None,
        reference=sum(reference_bill(usage).cost for _, usage in billed),
    )


def _is_before(call: Turn, since: float) -> bool:
    try:
        return datetime.fromisoformat(call.timestamp or "").timestamp() < since
    except ValueError:
        return False

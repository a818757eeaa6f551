"""The money side of one call: its worst case, its bill, and its place in the trajectory."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from envopt.budget.account import Reservation
from envopt.budget.prices import Prices, Rates
from envopt.core.values import Json, Usage
from envopt.gateway.bounds import PromptBound
from envopt.gateway.calls import Call
from envopt.gateway.grant import SessionGrant
from envopt.trajectory.model import Turn
from envopt.trajectory.wire.base import Bill, Prompt, service_of
from envopt.trajectory.wire.protocols import WIRES

MALFORMED = (AttributeError, KeyError, TypeError, ValueError, OverflowError, RecursionError)
"""What a parser raises on JSON of the wrong shape."""

_LARGEST_WINDOW = 1_050_000
_MOST_SEARCHES = 20


@dataclass
class PriceList:
    """One provider's prices."""

    prices: Prices
    price_source: str
    overruns: dict[str, float] = field(default_factory=dict)
    """By model, the most that a bill has been above its worst case, as when a proxy adds a long prompt."""

    def rates(self, model: str, prompt_tokens: int, service: dict[str, str]) -> Rates:
        rates = self.prices.rates(model, self.price_source, prompt_tokens, service)
        assert rates is not None, "a model is admitted only with a price"
        return rates

    def worst_case(self, call: Call, prompt: PromptBound, output_tokens: int) -> float:
        """Dollars, if nothing is read from the cache and the reply is as long as it may be."""
        tokens, searches = prompt.tokens, _MOST_SEARCHES if call.provider_tools() else 0
        if prompt.open_ended or searches:
            tokens = self.prices.context_window(call.model, self.price_source) or _LARGEST_WINDOW
        usages = [
            Usage(input=tokens, output=output_tokens),
            Usage(cache_write=tokens, cache_write_1h=tokens * prompt.keeps_for_an_hour, output=output_tokens),
        ]
        services = [{}, asked] if (asked := service_of(call.body)) else [{}]
        rates = [self.rates(model, tokens, service) for model in call.models() for service in services]
        return call.passes * max(rate.cost(usage, searches) for rate in rates for usage in usages)


@dataclass
class Meter:
    grant: SessionGrant
    price_list: PriceList
    call: Call
    prompt: PromptBound
    worst_usd: float

    async def reserve(self) -> Reservation:
        while True:
            usd = self._needed_usd()
            reservation = await self.grant.account.reserve(usd, self.call.model)
            if usd == self._needed_usd():
                return reservation
            reservation.release()  # A call that it waited for overran.

    def _needed_usd(self) -> float:
        return self.worst_usd + self.price_list.overruns.get(self.call.model, 0.0)

    def abandon(self, reservation: Reservation) -> None:
        reservation.abandon()
        self.grant.unsettled_usd += reservation.usd

    def settle(self, reservation: Reservation, reply: Json) -> bool:
        """Write the reply's usage to the ledger, and then read its content. False if it has no usage."""
        try:
            bill = WIRES[self.call.protocol].read_bill(reply)
        except MALFORMED:
            bill = None
        if bill is None or self._is_placeholder(bill.usage, reply):
            self.abandon(reservation)
            return False
        cost = self._cost(bill, reply)
        reservation.settle(cost, bill.usage)
        grant, model = self.grant, self.call.model
        grant.spent_usd += cost
        grant.usage += bill.usage
        grant.cut_replies += WIRES[self.call.protocol].was_cut(reply)
        grant.sizes.learn(self.call, self.prompt, bill.usage, _reply_id(reply))
        self.price_list.overruns[model] = max(self.price_list.overruns.get(model, 0.0), cost - self.worst_usd)
        self.record(reply, bill.usage, cost)
        return True

    def record(self, reply: Json, usage: Usage | None, cost: float | None) -> None:
        try:
            prompt = WIRES[self.call.protocol].read_request(self.call.body)
        except MALFORMED:
            prompt = Prompt()
        turn = self._turn(reply)
        turn.model, turn.usage, turn.cost_usd = self.call.model, usage, cost
        turn.timestamp = datetime.now(UTC).isoformat(timespec="milliseconds")
        self.grant.recorder.add(prompt, turn, _reply_id(reply))

    def _turn(self, reply: Json) -> Turn:
        try:
            return WIRES[self.call.protocol].read_reply(reply)
        except MALFORMED:
            return Turn(source="agent")

    def _is_placeholder(self, usage: Usage, reply: Json) -> bool:
        """No call is empty, and a reply that says something has output tokens."""
        if usage.output:
            return False
        turn = self._turn(reply)
        return usage == Usage() or bool(turn.message or turn.tool_calls)

    def _cost(self, bill: Bill, reply: Json) -> float:
        model = reply["model"] if reply.get("model") in self.call.models() else self.call.model
        service = service_of(self.call.body) | dict(bill.service)
        return self.price_list.rates(model, bill.usage.prompt, service).cost(bill.usage, bill.searches)


def _reply_id(reply: Json) -> str | None:
    return str(reply["id"]) if reply.get("id") else None

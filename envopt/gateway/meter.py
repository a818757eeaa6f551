"""The money side of one call: its worst case, its bill, and its place in the trajectory."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from envopt.budget.account import Reservation
from envopt.budget.prices import Prices, Rates
from envopt.core.errors import BadInput
from envopt.core.values import Json, Usage
from envopt.gateway.bounds import PromptBound
from envopt.gateway.calls import Call
from envopt.gateway.grant import Access, Failure, SessionGrant
from envopt.trajectory.model import Turn
from envopt.trajectory.wire.base import MALFORMED, Bill, Prompt, service_of
from envopt.trajectory.wire.protocols import WIRES

_LARGEST_WINDOW = 1_050_000
_MOST_SEARCHES = 20
_NEAR_THE_LIMIT = 0.9


@dataclass
class PriceList:
    """One provider's prices."""

    prices: Prices
    price_source: str
    overruns: dict[str, float] = field(default_factory=dict)
    """By model, the most that a bill has been above its worst case, as when a proxy adds a long prompt."""

    def rates(self, model: str, prompt_tokens: int, service: dict[str, str]) -> Rates:
        """Raises BadInput for a service tier without a price."""
        return self.prices.require(model, self.price_source, prompt_tokens, service)

    def worst_case(self, call: Call, prompt: PromptBound, output_tokens: int) -> float:
        """Dollars, if nothing is read from the cache and the reply is as long as it may be."""
        tokens, searches = prompt.tokens, _MOST_SEARCHES if call.provider_tools() else 0
        if prompt.open_ended or searches:
            tokens = self.prices.context_window(call.model, self.price_source) or _LARGEST_WINDOW
        fresh = Usage(input=tokens, output=output_tokens)
        written = Usage(
            cache_write=tokens, cache_write_1h=tokens * ("1h" in prompt.lifetimes), output=output_tokens
        )
        written_12h = tokens * ("12h" in prompt.lifetimes)
        services = [{}, asked] if (asked := service_of(call.body)) else [{}]
        rates = [self.rates(model, tokens, service) for model in call.models() for service in services]
        return call.passes * max(
            max(rate.cost(fresh, searches), rate.cost(written, searches, written_12h)) for rate in rates
        )


@dataclass
class Meter:
    grant: SessionGrant
    access: Access
    price_list: PriceList
    call: Call
    prompt: PromptBound
    output_limit: int = 0
    most_output: int = 0
    """Below `output_limit` where the caller asks for less."""
    worst_usd: float = 0.0

    def limit_output(self, *, is_openai: bool) -> None:
        """Hold the call to its limit on output, and work out its worst case. Raises BadInput.

        A scaled limit is halved, down to the plain one, until the call could take at most half of the money.
        """
        least = self.access.max_output_tokens
        self.output_limit = self.access.highest_output_limit
        while True:
            self.most_output = self.call.limit_output(self.output_limit, is_openai=is_openai)
            self.worst_usd = self.price_list.worst_case(self.call, self.prompt, self.most_output)
            if self.output_limit == least or self.worst_usd <= self.grant.account.left_usd / 2:
                return
            self.output_limit = max(least, self.output_limit // 2)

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

    def bill(self, reply: Json) -> Bill | None:
        """None if the reply has no usage that can be true: no call is empty, and words are output tokens."""
        try:
            bill = WIRES[self.call.protocol].read_bill(reply)
        except MALFORMED:
            return None
        if bill is None or bill.usage.output or bill.refusal:
            return bill
        return None if bill.usage == Usage() or self.has_output(reply) else bill

    def has_output(self, reply: Json) -> bool:
        turn = self._turn(reply)
        return bool(turn.message or turn.tool_calls)

    def settle(self, reservation: Reservation, reply: Json) -> None:
        """Charge for a whole reply. The session is stopped if its cost is unknown, or it is no answer."""
        bill = self.bill(reply)
        if bill is None:
            self._settle_unknown(reservation, reply)
            return
        self._charge(reservation, reply, bill)
        if bill.refusal:
            self.grant.stop(Failure(status="limit", detail=f"the model refused: {bill.refusal}"))
        elif WIRES[self.call.protocol].was_cut(reply):
            self._note_cut(bill.usage)

    def settle_failed(self, reservation: Reservation, reply: Json, *, had_output: bool) -> None:
        """A reply that ended in an error is charged if it has usage, and is free if it had no output."""
        if bill := self.bill(reply):
            self._charge(reservation, reply, bill)
        elif had_output:
            self.abandon(reservation)
        else:
            reservation.release()

    def _settle_unknown(self, reservation: Reservation, reply: Json) -> None:
        self.abandon(reservation)
        self._record(reply, None, None if reservation.usd else 0.0)
        if reservation.usd:  # Otherwise the model is free.
            detail = f"{self.access.provider} sent a reply without usage, so its cost is unknown"
            self.grant.stop(Failure(status="error", detail=detail))

    def _charge(self, reservation: Reservation, reply: Json, bill: Bill) -> None:
        grant, model, overruns = self.grant, self.call.model, self.price_list.overruns
        try:
            cost = self._cost(bill, reply)
        except BadInput as error:
            self.abandon(reservation)
            self._record(reply, bill.usage, None)
            grant.stop(Failure(status="error", detail=str(error), permanent=True, bad_input=True))
            return
        reservation.settle(cost, bill.usage)
        grant.spent_usd += cost
        grant.usage += bill.usage
        if bill.usage.prompt:
            grant.billed.append(reply.get("usage") or reply.get("usageMetadata") or {})
            grant.sizes.learn(self.call, self.prompt, bill.usage, _reply_id(reply))
        overruns[model] = max(overruns.get(model, 0.0), cost - self.worst_usd)
        self._record(reply, bill.usage, cost)

    def _cost(self, bill: Bill, reply: Json) -> float:
        model = reply["model"] if reply.get("model") in self.call.models() else self.call.model
        rates = self.price_list.rates(model, bill.usage.prompt, service_of(self.call.body) | bill.service)
        if bill.cache_write_12h is None and "12h" in self.prompt.lifetimes:
            bill = replace(bill, cache_write_12h=bill.usage.cache_write)
        return rates.cost(bill.usage, bill.searches, bill.cache_write_12h or 0)

    def _note_cut(self, usage: Usage) -> None:
        """What follows our own cut says nothing about the agent."""
        self.grant.cut_replies += 1
        # Chat Completions gives the same reason where the context window is full.
        window_full = self.call.protocol == "chat" and usage.output < _NEAR_THE_LIMIT * self.output_limit
        if self.most_output >= self.output_limit and not window_full:
            detail = f"envopt cut a reply at {self.output_limit:,} tokens: raise --max-output-tokens"
            report = self.grant.stop if self.access.stop_at_cut else self.grant.note
            report(Failure(status="error", detail=detail, cut=True))

    def _record(self, reply: Json, usage: Usage | None, cost: float | None) -> None:
        ended = datetime.now(UTC)

        def record() -> None:
            try:
                prompt = WIRES[self.call.protocol].read_request(self.call.body)
            except MALFORMED:
                prompt = Prompt()
            turn = self._turn(reply)
            turn.model, turn.usage, turn.cost_usd = self.call.model, usage, cost
            turn.timestamp = ended.isoformat(timespec="milliseconds")
            self.grant.recorder.add(prompt, turn, _reply_id(reply))

        self.grant.record_soon(record)

    def _turn(self, reply: Json) -> Turn:
        try:
            return WIRES[self.call.protocol].read_reply(reply)
        except MALFORMED:
            return Turn(source="agent")


def _reply_id(reply: Json) -> str | None:
    return str(reply["id"]) if reply.get("id") else None

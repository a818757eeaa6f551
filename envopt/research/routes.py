"""What the `research` command can ask for. Who is asking is bound in here, never read from a request."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from envopt.core.display import shorten
from envopt.core.errors import BadInput, explain
from envopt.core.values import Json, Value
from envopt.gateway.grant import Route
from envopt.research.context import ResearchContext
from envopt.research.grader import export_mount_paths
from envopt.research.history import public_fields
from envopt.research.records import Question, Round
from envopt.sandbox.backends import open_sandbox

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
Body = TypeVar("Body", bound=BaseModel)


class Submit(Value):
    file: Text
    description: str = Field("", max_length=20_000)
    gpu: bool = False


class Approach(BaseModel):
    name: Text
    description: Text


class Proposal(BaseModel):
    insights: str = Field("", max_length=20_000)
    approaches: list[Approach] = Field(min_length=1)


class Ask(Value):
    text: Text
    options: tuple[Text, ...] = ()


class Gpu(Value):
    command: Text


class Fetch(Value):
    url: Text
    page: str = Field(max_length=2_000_000)


class Routes:
    def __init__(self, context: ResearchContext, id: str) -> None:
        self._context, self._id = context, id
        self._one_at_a_time = asyncio.Lock()

    def by_name(self) -> dict[str, Route]:
        role, context = self._context.assignment(self._id).role, self._context
        routes = {"left": _route(Value, self.left)}
        if role == "propose":
            routes["propose"] = _route(Proposal, self.propose)
        else:
            routes |= {"submit": _route(Submit, self.submit), "scores": _route(Value, self.scores)}
        if role == "prepare":
            routes["ask"] = _route(Ask, self.ask)
        if context.gpus:
            routes["gpu"] = _route(Gpu, self.gpu)
        if context.options.allow_host:
            routes["fetch"] = _route(Fetch, self.fetch)
        return routes

    async def left(self, _: Value) -> Json:
        return {"text": f"Left: {self._context.left(self._id)}"}

    async def submit(self, body: Submit) -> Json:
        async with self._one_at_a_time:
            if self._context.submissions_left(self._id) < 1:
                raise BadInput(
                    f"you have used all {self._context.options.max_submissions} of your submissions"
                )
            submission = await self._context.scoreboard.submit(
                self._id, body.file, body.description, body.gpu
            )
        return {"text": json.dumps(public_fields(submission) | {"left": self._context.left(self._id)})}

    async def scores(self, _: Value) -> Json:
        lines = [
            json.dumps(public_fields(submission)) for submission in self._context.scoreboard.of(self._id)
        ]
        return {"text": "\n".join(lines) or "You have submitted nothing."}

    async def propose(self, proposal: Proposal) -> Json:
        context, number = self._context, self._context.assignment(self._id).round
        if context.run.get(Round.kind, str(number)):
            raise BadInput("this round's proposal is in already: end your turn")
        if len(proposal.approaches) > context.options.approaches:
            raise BadInput(f"propose at most {context.options.approaches}, not {len(proposal.approaches)}")
        ids = []
        for place, approach in enumerate(proposal.approaches, 1):
            slug = "-".join(re.findall("[a-z0-9]+", approach.name.lower()))[:32].strip("-")
            ids.append(f"r{number}-{place}-{slug}".strip("-"))
            context.assign(ids[-1], "implement", number, shorten(approach.name, 100), approach.description)
        Round(id=str(number), insights=proposal.insights, approaches=tuple(ids)).save(context.run)
        return {"text": "Accepted. End your turn."}

    async def ask(self, body: Ask) -> Json:
        run = self._context.run
        if any(question.answer is None for question in Question.every(run)):
            raise BadInput("your last question has no answer yet: end your turn")
        Question(id=str(len(run.all(Question.kind)) + 1), **dict(body)).save(run)
        return {"text": "Asked. End your turn: the answer will be the next message."}

    async def gpu(self, body: Gpu) -> Json:
        async with self._context.leases.lease() as devices:
            self._context.runtime.emit("leased", assignment=self._id, gpu=devices[0])
            async with open_sandbox(replace(self._context.description(self._id), devices=devices)) as sandbox:
                export_mount_paths(sandbox)
                seconds = self._context.seconds_left(self._context.assignment(self._id))
                result = await sandbox.exec(f"exec 2>&1\n{body.command}", timeout=seconds)
        return {"text": result.stdout.removesuffix("\n"), "exit_code": result.exit_code}

    async def fetch(self, body: Fetch) -> Json:
        self._context.log_visit(self._id, body.url, page=self._context.run.blobs.put(body.page.encode()))
        return {"text": ""}


def _route(shape: type[Body], serve: Callable[[Any], Awaitable[Json]]) -> Route:
    async def route(body: Json) -> Json:
        try:
            # Through UTF-8, so that half of a surrogate pair never reaches a record or a page.
            checked = shape.model_validate_json(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
        except ValidationError as error:
            raise BadInput(explain(error)) from error
        return await serve(checked)

    return route

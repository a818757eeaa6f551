"""Grading: the evaluator in a fresh sandbox of its own, and submitted code in another."""

import asyncio
import base64
import json
import math
import re
import shlex
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from envopt.core.errors import BadInput, EnvoptError, Outage
from envopt.core.values import Json
from envopt.research.finite import find_non_finite
from envopt.research.freeze import PACKAGES
from envopt.research.problem import DATA, EVALUATOR, HIDDEN, Problem
from envopt.research.records import Grade
from envopt.sandbox.backends import open_sandbox
from envopt.sandbox.base import KILLED, Description, Mount, Process, Result, Sandbox, SandboxSettings, Tree
from envopt.sandbox.output import Output, settle
from envopt.store.blobs import Blobs
from envopt.workspace.manifest import materialize, read_manifest

INSIDE = Path(__file__).with_name("inside")
PLACES = ("workspace", "problem", "shared", "history")
LONGEST_MESSAGE = 4000
LARGEST_OUTPUT = 64_000_000
LINK_DATA = f'[ -d "$PROBLEM/{DATA}" ] && [ ! -e {DATA} ] && ln -s "$PROBLEM/{DATA}" {DATA}'
"""An agent's folder has this link, and the frozen copy of it has none."""


class EvaluatorFailed(EnvoptError):
    """Its text is safe to show an agent. `detail` is not."""

    def __init__(self, what: str, detail: str = "") -> None:
        super().__init__(f"the evaluator {what}")
        self.detail = detail.strip()[-LONGEST_MESSAGE:]


@dataclass(frozen=True)
class Grading:
    """What to grade, and how."""

    files: str
    """The manifest of the folder that the submission is in."""
    file: str
    approach: str = ""
    final: bool = False
    devices: tuple[str, ...] = ()


def export_mount_paths(sandbox: Sandbox) -> None:
    """Tell commands where the mounts are, since without isolation they are not at their targets."""
    sandbox.env |= {name.upper(): sandbox.path(f"/{name}") for name in PLACES}
    paths = [sandbox.path(f"/{name}/{PACKAGES}") for name in ("workspace", "shared")]
    sandbox.env["PYTHONPATH"] = ":".join(filter(None, [*paths, sandbox.env.get("PYTHONPATH")]))


@dataclass(frozen=True)
class Grader:
    blobs: Blobs
    problem: Problem
    settings: SandboxSettings
    seconds: float
    shared: Path | None = None
    """What the prepare stage made. Submitted code gets it; the evaluator must not import from it."""

    async def grade(self, grading: Grading) -> Grade:
        """No evaluator is shown NaN or infinity."""
        data = self.blobs.get(read_manifest(self.blobs, grading.files)[grading.file].blob or "")
        nulls = bool(re.search(r"\bnull\b", self.problem.format))
        if fault := await asyncio.to_thread(find_non_finite, grading.file, data, nulls_allowed=nulls):
            return Grade(valid=False, message=fault)
        return await self.ask_evaluator(grading)

    async def ask_evaluator(self, grading: Grading) -> Grade:
        """One that crashes, hangs or returns nonsense makes this one submission invalid."""
        try:
            return _read_grade(await self._grade(grading))
        except EvaluatorFailed as failure:
            return Grade(valid=False, message=str(failure), detail=failure.detail)

    async def rank(self, scores: Sequence[float]) -> list[int]:
        """The scores' positions, best first by the evaluator's `is_better`."""
        async with open_sandbox(self._evaluator_description()) as sandbox:
            return list(await self._call(sandbox, {"scores": list(scores)}, None))

    async def direction(self) -> str:
        """`higher` or `lower`, for people to read. Bad input if the evaluator cannot be used at all."""
        try:
            return "higher" if await self.rank([1.0, 2.0]) == [1, 0] else "lower"
        except EvaluatorFailed as failure:
            cause = failure.detail.rpartition("\n")[2]
            fix = " (give a virtualenv that has it with --tool)" if "No module named" in cause else ""
            raise BadInput(f"{self.problem.folder}/{EVALUATOR}: {failure}: {cause}{fix}") from None

    def description(self) -> Description:
        """What agents' sandboxes and submitted code's have in common."""
        mounts = [Mount(materialize(self.blobs, self.problem.public), "/problem")]
        mounts += [Mount(self.shared, "/shared")] if self.shared else []
        hidden = (Path(self.problem.folder), Path(self.problem.folder, HIDDEN), self.blobs.folder.parent)
        return Description(self.settings, mounts=tuple(mounts), hidden=hidden)

    def _evaluator_description(self) -> Description:
        whole = Mount(materialize(self.blobs, self.problem.whole), "/problem")
        offline = self.settings.model_copy(update={"allow_hosts": ()})
        return replace(self.description(), settings=offline, mounts=(whole, Mount(INSIDE, "/research")))

    async def _grade(self, grading: Grading) -> Any:
        trees = (Tree(materialize(self.blobs, grading.files)),)
        own = replace(self._evaluator_description(), trees=trees, devices=grading.devices)
        apart = replace(own, mounts=self.description().mounts, output_bytes=LARGEST_OUTPUT)
        async with AsyncExitStack() as stack:
            sandbox = await stack.enter_async_context(open_sandbox(own))
            opened: list[Sandbox] = []

            async def run(request: Json) -> Json:
                if not opened:
                    opened.append(await stack.enter_async_context(open_sandbox(apart)))
                    export_mount_paths(opened[0])
                    await opened[0].exec(LINK_DATA, timeout=self.seconds)
                return await _run_submitted(opened[0], request)

            root = sandbox.path("/workspace")
            context = {
                "workspace_root": root,
                "approach_id": grading.approach,
                "metadata": {"final": grading.final},
            }
            return await self._call(
                sandbox, {"submission": f"{root}/{grading.file}", "context": context}, run
            )

    async def _call(
        self, sandbox: Sandbox, request: Json, run: Callable[[Json], Awaitable[Json]] | None
    ) -> Any:
        # Not in the workdir, where a program that the evaluator starts would import an agent's files.
        process = await sandbox.spawn(
            f"cd && exec python3 -B {shlex.quote(sandbox.path('/research/host.py'))}"
        )
        printed = Output(process.stderr, LONGEST_MESSAGE)
        try:
            async with asyncio.timeout(self.seconds):
                reply = await _exchange(
                    process, request | {"evaluator": sandbox.path(f"/problem/{EVALUATOR}")}
                )
                while run and "run" in reply:
                    reply = await _exchange(process, await run(reply))
        except TimeoutError:
            raise EvaluatorFailed(f"did not finish in {self.seconds:g} seconds", printed.take()) from None
        except (ValueError, EOFError):
            await settle([printed])
            raise EvaluatorFailed("ended without a result", printed.take()) from None
        finally:
            process.kill()
            printed.reading.cancel()
        if "failed" in reply:
            raise EvaluatorFailed(f"raised {reply['failed']}", reply["detail"])
        return reply["result"]


async def _run_submitted(sandbox: Sandbox, request: Json) -> Json:
    started, stdin = time.monotonic(), base64.b64decode(request["stdin"])
    try:
        result = await sandbox.exec(request["run"], timeout=request["timeout"], stdin=stdin)
    except Outage as error:  # The sandbox did start, so it is the submission that broke it.
        result = Result(KILLED, "", str(error))
    return asdict(result) | {"seconds": time.monotonic() - started}


async def _exchange(process: Process, message: Json) -> Json:
    data = json.dumps(message).encode()
    process.stdin.write(b"%d\n%s" % (len(data), data))
    length = int(await process.stdout.readline())
    return dict(json.loads(await process.stdout.readexactly(length)))


def _read_grade(result: Any) -> Grade:
    if not isinstance(result, dict) or result.get("valid") not in (True, False):
        raise EvaluatorFailed("did not return a dict with a true or false `valid`", repr(result))
    valid, score = bool(result["valid"]), result.get("score", math.nan)
    if valid and score is not None and not (type(score) in (int, float) and abs(score) < 1e308):
        raise EvaluatorFailed("did not give a finite number as the score", repr(result))
    metrics = result.get("public_metrics")
    return Grade(
        valid=valid,
        score=score if valid else None,
        message=str(result.get("message") or "")[:LONGEST_MESSAGE].encode(errors="replace").decode(),
        target_met=valid and bool(result.get("opt_target_met")),
        metrics=json.loads(json.dumps(metrics), parse_constant=str) if isinstance(metrics, dict) else {},
    )

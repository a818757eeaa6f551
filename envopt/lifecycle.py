"""The life of a run, the same in every pipeline: check, store, open, run, finish and resume."""

import sqlite3
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from envopt.agents.runtime import Runtime, open_runtime, run_folder
from envopt.agents.settings import Settings
from envopt.core.choices import SMALL_HARNESS
from envopt.core.concurrency import run_to_completion
from envopt.core.errors import BadInput
from envopt.core.files import remove_tree
from envopt.core.values import Json, Value
from envopt.store.run import Listener, Run

Result = TypeVar("Result", bound=Value)


class Pipeline(ABC, Generic[Result]):
    """A subclass is made from the configuration that its run stores, to start and to resume alike.

    Its constructor derives what it needs from that, and raises BadInput before anything is written or spent.
    """

    name: ClassVar[str]
    options: Settings
    former_defaults: ClassVar[Json] = {"harness_tokens": SMALL_HARNESS}
    """For a run that began before these options existed, so that its figures stay comparable."""

    def __init__(self, config: Json) -> None:
        self.config = config

    @abstractmethod
    def store(self, run: Run) -> None:
        """Copy the inputs that the run lacks into it, so that it needs nothing outside its folder."""

    @abstractmethod
    async def run(self, runtime: Runtime) -> Result:
        """Do the work that the run has not yet recorded."""

    def try_inputs(self, run: Run, progress: Listener | None) -> None:
        """Called once, before a new run spends anything. After a BadInput no run is left."""

    def finish(self, run: Run, result: Result) -> None:
        """Called once the result is recorded. It raises if the run achieved nothing."""

    @classmethod
    def final_result(cls, run: Run, changes: Json) -> Result | None:
        """The recorded result, if resuming with these changes could add nothing to it."""
        return None

    @classmethod
    def changed(cls, config: Json, changes: Json) -> Json:
        """The configuration with other options."""
        return config | {"options": cls.former_defaults | config["options"] | changes}

    def start(self, out: str | Path | None, progress: Listener | None, outside: Path | None = None) -> Result:
        """Without `out`, the run gets a new folder that does not lie in `outside`."""
        folder = run_folder(out, self.name, outside)
        existed = folder.exists()
        with Run.create(folder, self.name, self.config) as run:
            try:
                self.store(run)
                self.try_inputs(run, progress)
            except BadInput:
                run.close()
                remove_tree(run.path)
                if existed:
                    run.path.mkdir()
                raise
            return self._complete(run, progress)

    @classmethod
    def resume(cls, run: Run, progress: Listener | None, changes: Json, **arguments: Any) -> Result:
        """`changes` are options, which hold from now on. `arguments` go to the constructor."""
        if result := cls.final_result(run, changes):
            return result
        pipeline = cls(cls.changed(run.config, changes), **arguments)
        run.put("run", "config", pipeline.config)
        if "budget" in changes:
            run.put("run", "budget", None)  # Or a cap that was set in `watch` would outrank it.
        pipeline.store(run)
        run.put("run", "result", None)
        return pipeline._complete(run, progress)

    def _complete(self, run: Run, progress: Listener | None) -> Result:
        async def work() -> Result:
            async with open_runtime(run, self.options, progress) as runtime:
                return await self.run(runtime)

        run.put("run", "error", None)
        try:
            result = run_to_completion(work())
            run.put("run", "result", result.model_dump(mode="json"))
            run.emit("finished", **result.model_dump(include={"stop_reason", "spent_usd"}))
            self.finish(run, result)
        except Exception as error:
            with suppress(sqlite3.Error):  # The disk may be full.
                run.put("run", "error", str(error) or type(error).__name__)
            raise
        return result

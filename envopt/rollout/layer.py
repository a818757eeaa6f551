"""A stored layer at work in a sandbox: its guide, its build and its brief."""

from dataclasses import dataclass, field
from pathlib import Path

from envopt.core.errors import Outage
from envopt.core.text import decode
from envopt.sandbox.base import Sandbox, Tree
from envopt.services.wrappers import CHEATSHEET, Described, read_descriptions
from envopt.store.blobs import Blobs
from envopt.workspace.layer import LayerConfig, read_config
from envopt.workspace.manifest import materialize
from envopt.workspace.paths import EARLIER_CODE_INDEX

BUILD_SECONDS = 1800
BRIEF_SECONDS = 60
BRIEF_BYTES = 9000
"""As in daily use, where harnesses cut what a hook adds at 10,000."""


class LayerFault(Exception):
    """One of a layer's own programs failed."""


@dataclass(frozen=True)
class Layer:
    """A stored layer, ready to lay over a workspace. The bare workspace has no trees."""

    trees: tuple[Tree, ...]
    config: LayerConfig
    guide: str
    cheatsheet: str = ""
    """Of the services' tools. A harness without MCP gets it in place of their list."""
    described: dict[str, Described] = field(default_factory=dict)

    @classmethod
    def load(cls, blobs: Blobs, layer: str | None) -> "Layer":
        return cls.read(materialize(blobs, layer)) if layer else cls((), LayerConfig(), "")

    @classmethod
    def read(cls, folder: Path) -> "Layer":
        config = read_config(folder)
        guide, cheatsheet = (
            decode(path.read_bytes()) if path.is_file() else ""
            for path in (folder / config.guide, folder / CHEATSHEET)
        )
        return cls((Tree(folder, config.deletions),), config, guide, cheatsheet, read_descriptions(folder))

    def guide_for(self, *, brief: bool) -> str:
        instead = None if brief else self.config.without_brief
        return f"{self.guide.rstrip()}\n{instead}" if instead else self.guide

    async def build(self, sandbox: Sandbox) -> None:
        try:
            for command in self.config.build:
                result = await sandbox.exec(command, timeout=BUILD_SECONDS)
                if result.exit_code:
                    raise LayerFault(f"the layer's build command `{command}` {result.describe_failure()}")
        finally:
            has_earlier = any((tree.path / EARLIER_CODE_INDEX).exists() for tree in self.trees)
            if has_earlier and (await sandbox.exec(f"rm -f {EARLIER_CODE_INDEX}", timeout=60)).exit_code:
                raise Outage("the index of the unpatched code could not be removed")

    async def brief(self, sandbox: Sandbox, prompt: str) -> str:
        if not self.config.brief:
            return ""
        stdin = prompt.encode(errors="replace")
        result = await sandbox.exec(self.config.brief, timeout=BRIEF_SECONDS, stdin=stdin)
        if result.exit_code:
            raise LayerFault(f"the layer's brief command {result.describe_failure()}")
        data = result.stdout.strip().encode(errors="replace")
        if len(data) > BRIEF_BYTES:
            data = data[:BRIEF_BYTES].rpartition(b"\n")[0] or data[:BRIEF_BYTES]
        return data.decode(errors="ignore")

"""What the user changed in an applied layer, carried over to the next one."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from envopt.core.files import digest
from envopt.core.values import Json
from envopt.workspace.install.journal import read_journal
from envopt.workspace.install.markers import block_text, with_block
from envopt.workspace.install.plan import Plan
from envopt.workspace.install.record import Record
from envopt.workspace.layer import CONFIG, read_config
from envopt.workspace.paths import LAYER_FOLDER

UNUSED_GUIDE = f"{LAYER_FOLDER}/guide.new.md"


class Edits:
    """Read before the earlier layer is taken out."""

    def __init__(self, root: Path, record: Record | None) -> None:
        config, journal = read_config(root), read_journal(root)
        laid = (
            {change.path: change.after.blob for change in journal.changes if change.after} if journal else {}
        )
        self.settings = config.settings
        self.given = record.settings if record else None
        self.laid_config = laid.get(CONFIG)
        self.guide_path = config.guide
        guide = _read(root / config.guide)
        given_guide = record.guide if record else laid.get(config.guide)
        self.guide = guide if guide and given_guide not in (None, digest(guide)) else None
        self.blocks = {
            path: text
            for path, given in (record.blocks.items() if record else ())
            if (text := block_text(_read(root / path))) not in (None, given)
        }

    def keep_settings(self, plan: Plan, kept_out: Sequence[str]) -> None:
        """What was left out stays out, whoever left it out. `kept_out` is left out besides."""
        new = plan.config.settings
        given = self.given
        if given is None:  # An earlier release kept no record, so edits show only against the same layer.
            given = new if self.laid_config == digest(plan.read(CONFIG)) else self.settings
        kept: Json = {key: value for key, value in self.settings.items() if given.get(key) != value}
        if self.settings.get("include") and not new.get("include"):
            kept["include"] = self.settings["include"]
        if "exclude" in new or "exclude" in self.settings:
            kept["exclude"] = list(dict.fromkeys([*_patterns(new), *_patterns(self.settings)]))
        if names := [key for key, value in kept.items() if value != new.get(key)]:
            plan.notes.append(f"Kept your {', '.join(names)} in {CONFIG}.")
        if "exclude" in new:
            # Or `ws` would call them new, and a refresh would put the tasks' answers in the catalog.
            kept["exclude"] = list(dict.fromkeys([*kept["exclude"], *kept_out]))
        plan.write(CONFIG, plan.config.model_copy(update={"settings": new | kept}).to_bytes(), "file")

    def keep_guide(self, plan: Plan) -> None:
        new = plan.read(plan.config.guide)
        if self.guide and self.guide != new:
            plan.write(UNUSED_GUIDE, new, "file")
            plan.write(plan.config.guide, self.guide, "file")
            plan.notes.append(f"Kept your edited {plan.config.guide}. The layer's own is {UNUSED_GUIDE}.")

    def keep_blocks(self, plan: Plan, guides: Iterable[str]) -> None:
        for path in guides:
            if (text := self.blocks.get(path)) is not None:
                plan.write(path, with_block(plan.read(path), text), "edit")
                plan.notes.append(f"Kept the guide in {path} as you edited it. Delete it to get the layer's.")


def _patterns(settings: Json) -> list[str]:
    patterns = settings.get("exclude") or []
    return [str(pattern) for pattern in (patterns if isinstance(patterns, list) else [patterns])]


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""

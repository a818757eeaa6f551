"""Setting up a field trial. The hook hands out the guide, since an instruction file reaches both arms."""

import json
import secrets
from collections.abc import Collection
from pathlib import Path

from envopt.core.advice import ADVICE
from envopt.core.errors import BadInput
from envopt.workspace.install.edits import Edits
from envopt.workspace.install.plan import Plan
from envopt.workspace.install.record import Wiring
from envopt.workspace.paths import LAYER_FOLDER

TRIAL = f"{LAYER_FOLDER}/trial.json"


def running_trial(root: Path) -> str:
    """Its name, which seeds the coin. Empty where there is none."""
    try:
        return str(json.loads((root / TRIAL).read_bytes())["name"])
    except (OSError, ValueError, LookupError, TypeError):
        return ""


def trial_name(root: Path, wanted: bool | None) -> str:
    """A trial that is running goes on, unless it is not wanted."""
    if wanted is False:
        return ""
    return running_trial(root) or (secrets.token_hex(8) if wanted else "")


def add_trial(plan: Plan, wiring: Wiring, hooked: Collection[str], edits: Edits) -> None:
    if not hooked:
        raise BadInput(
            "a field trial needs a layer with a brief, and Claude Code, Codex or Gemini CLI to run its hook. "
            "`envopt init --no-trial` ends one that is running"
        )
    if edits.blocks:
        raise BadInput(
            f"you edited the guide in {', '.join(edits.blocks)}, and a field trial takes it out of there: "
            f"move your changes to {plan.config.guide}, and delete envopt's block"
        )
    plan.write(TRIAL, json.dumps({"name": wiring.trial, "control": ADVICE}, indent=1).encode(), "file")
    plan.notes.append(
        "A field trial is running: a coin gives each new conversation the layer, or only one sentence of "
        "advice, so the hook now gives the guide. A result takes some hundreds of conversations. "
        "`envopt status` gives it, and `envopt init --no-trial` ends the trial."
    )
    if others := [name for name in wiring.harnesses if name not in hooked]:
        plan.notes.append(f"Until the trial ends, agents with no hook get no guide: {', '.join(others)}.")

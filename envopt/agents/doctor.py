"""What this machine can do, and how to get the rest. No key is shown."""

import math
import shutil
from collections.abc import Iterator
from typing import Unpack

from envopt.agents.checkup import Checkup, check_up
from envopt.agents.clis.installed import installed
from envopt.agents.settings import Settings
from envopt.core.concurrency import run_to_completion
from envopt.core.errors import BadInput
from envopt.core.flags import takes
from envopt.core.keywords import SettingsKeywords
from envopt.core.values import Value
from envopt.gateway.discovery import find_upstream
from envopt.gateway.upstreams import PROTOCOLS
from envopt.sandbox.diagnosis import diagnose
from envopt.trajectory.tokens import ENCODING, encoding_folder, fetch_encoding


class Check(Value):
    name: str
    ok: bool
    detail: str
    fix: str = ""


class Health(Value):
    checks: tuple[Check, ...]
    target: Checkup | None = None


@takes(Settings)
def doctor(
    *, fetch_tokenizer: bool = False, target: str | None = None, **settings: Unpack[SettingsKeywords]
) -> Health:
    """Check what this machine can run. With `target`, check that agent on one tiny task with its model."""
    if fetch_tokenizer:
        fetch_encoding()
    if target:
        found = run_to_completion(check_up(target, Settings.parse(**settings)))
        return Health(checks=tuple(_target_checks(found)), target=found)
    checks = [_program("git"), _program("bash")]
    checks += [
        Check(name=f"sandbox {found.backend}", ok=found.works, detail=found.detail, fix=found.fix or "")
        for found in diagnose()
    ]
    checks += [
        Check(
            name=cli.name,
            ok=bool(cli.path),
            detail=str(cli.path or "not found"),
            fix="" if cli.path else cli.install,
        )
        for cli in installed()
    ]
    return Health(checks=(*checks, *map(_provider, PROTOCOLS), _tokenizer()))


def _target_checks(found: Checkup) -> Iterator[Check]:
    if found.status != "done":
        fix = "Raise --budget: a call reserves its worst case, and costs far less." * (
            found.status == "budget"
        )
        yield Check(name="task", ok=False, detail=found.detail, fix=fix)
    elif found.passed:
        yield Check(name="task", ok=True, detail=f"{found.agent} called a tool and answered")
    else:
        cause = "its tool calls did not give it the answer" if found.tool_calls else "it called no tool"
        yield Check(name="task", ok=False, detail=f"{found.agent} replied, but {cause}")
    if not found.billed:
        return
    yield _bill(found)
    read = found.ledger.cache_read
    yield Check(
        name="cache",
        ok=read > 0,
        detail=f"{read:,} of {found.ledger.prompt:,} prompt tokens were read from the cache",
        fix="" if read else "A short task can miss it. If it always does, a proxy may be dropping it.",
    )
    if found.guessed_cache_rates:
        fix = "Give --price all four rates: MODEL=IN,OUT,CACHE_READ,CACHE_WRITE."
        yield Check(name="price", ok=False, detail="cache traffic was priced by default", fix=fix)
    if found.prompt_tokens:
        detail = f"{found.prompt_tokens:,} tokens in the first call, with one line of task"
        yield Check(name="prompt size", ok=True, detail=detail)


def _bill(found: Checkup) -> Check:
    usage, stated = found.ledger, found.billed_usd
    tokens = usage.prompt + usage.output
    cost = "" if stated is None else f" and ${stated:.4f}"
    detail = (
        f"the provider billed {found.billed_tokens:,} tokens{cost}; "
        f"the ledger has {tokens:,} tokens ({usage.input:,} input, {usage.cache_read:,} cache read, "
        f"{usage.cache_write:,} cache write, {usage.output:,} output) and ${found.spent_usd:.4f}"
    )
    if found.unsettled_usd:
        detail += f", and up to ${found.unsettled_usd:.4f} for calls whose usage never came"
    same_cost = stated is None or math.isclose(stated, found.spent_usd, rel_tol=0.02)
    fix = "" if same_cost else "Set the provider's own rates with --price."
    return Check(name="bill", ok=same_cost and tokens == found.billed_tokens, detail=detail, fix=fix)


def _program(name: str) -> Check:
    path = shutil.which(name)
    return Check(name=name, ok=bool(path), detail=path or "not found", fix="" if path else f"Install {name}.")


def _provider(name: str) -> Check:
    try:
        return Check(name=f"provider {name}", ok=True, detail=f"set up for {find_upstream(name).host}")
    except BadInput as error:
        return Check(name=f"provider {name}", ok=False, detail=str(error))


def _tokenizer() -> Check:
    if encoding_folder():
        return Check(name="tokenizer", ok=True, detail=f"tiktoken's {ENCODING}")
    fix = "For exact counts: envopt doctor --fetch-tokenizer"
    return Check(name="tokenizer", ok=False, detail="tokens are estimated", fix=fix)

"""What this machine can do, and how to get the rest. No key is shown and no model is called."""

import shutil

from envopt.agents.clis.installed import installed
from envopt.core.errors import BadInput
from envopt.core.values import Value
from envopt.gateway.upstreams import PROTOCOLS, find_upstream
from envopt.sandbox.diagnosis import diagnose
from envopt.trajectory.tokens import ENCODING, encoding_folder, fetch_encoding


class Check(Value):
    name: str
    ok: bool
    detail: str
    fix: str = ""


class Health(Value):
    checks: tuple[Check, ...]


def doctor(*, fetch_tokenizer: bool = False) -> Health:
    if fetch_tokenizer:
        fetch_encoding()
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

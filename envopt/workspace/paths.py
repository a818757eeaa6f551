"""What a path's name alone says: that it escapes, holds a secret, or configures a harness."""

import os
import re
from pathlib import Path, PurePath

from envopt.core.errors import BadInput

LAYER_FOLDER = ".envopt"
CODE_INDEX = f"{LAYER_FOLDER}/code.db"
EARLIER_CODE_INDEX = f"{CODE_INDEX}.earlier"
"""In a patched rollout, the index of the unpatched code. It spares `build` the other files."""
SERVICES_FOLDER = ".services"
"""The declaration, code and state of MCP servers. In a run, only they and a task's verifier see it."""
DECLARATION = f"{SERVICES_FOLDER}/mcp.json"

_SECRET_NAME = re.compile(
    r"""\.env(rc)? | \.env[._-](?!(.*[._-])?(example|sample|template|dist)$).*
    | id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*
    | [._]netrc | \.(npmrc|pypirc|pgpass|htpasswd|git-credentials|ssh|aws|azure|gnupg|kube) | kubeconfig
    | \.?(credentials|secrets?|oauth_creds)\.(json|ya?ml|toml|ini)
    | .*accesskeys\.csv | new_user_credentials\.csv
    | (client[_-]secret|service[_-]account[_-]key).*\.json | service[_-]account\.json""",
    re.VERBOSE | re.DOTALL,
)
_SECRET_SUFFIXES = (
    ".env",
    ".pem",
    ".key",
    ".p8",
    ".p12",
    ".pfx",
    ".ppk",
    ".jks",
    ".keystore",
    ".kdbx",
    ".tfstate",
)
_SECRET_ENDINGS = ("/.codex/auth.json", "/.docker/config.json", "/opencode/auth.json")

HARNESS_NAMES = frozenset({
    ".claude", ".claude.json", ".claude-plugin", ".mcp.json", ".codex", ".gemini", ".geminiignore",
    ".opencode", "opencode.json", "opencode.jsonc", ".cursor", "mini.yaml", "mini.yml", ".mini-swe-agent",
    "envopt.toml", ".git", SERVICES_FOLDER,
    ".env",  # Several harnesses load it, and it can name another model or provider.
})  # fmt: skip


def is_secret_name(name: str) -> bool:
    name = name.lower()
    return name.endswith(_SECRET_SUFFIXES) or _SECRET_NAME.fullmatch(name) is not None


def is_secret(path: str | PurePath) -> bool:
    """Whether a path in a workspace is, by its name, a key or a file of credentials."""
    text = f"/{os.fspath(path)}"
    return text.lower().endswith(_SECRET_ENDINGS) or any(map(is_secret_name, text.split("/")))


def is_harness_file(path: str | PurePath) -> bool:
    """Whether a path can change the harness or its model, so that no layer may write or delete it."""
    return any(part.casefold() in HARNESS_NAMES for part in PurePath(path).parts)


def inner_path(path: str) -> str:
    """The plain spelling of a path below some folder. ValueError if it names anything else."""
    parts = PurePath(path).parts
    if not parts or PurePath(path).anchor or ".." in parts or "\0" in path:
        raise ValueError(f"{path!r} is not a relative path inside the workspace")
    return "/".join(parts)


def is_under(path: str, folder: str) -> bool:
    """Also true of the folder itself."""
    return path == folder or path.startswith(f"{folder}/")


def inner_link(root: Path, path: str) -> str | None:
    """A target for the link `root/path` that holds wherever `root` is copied. None if it leads outside."""
    link = root / path
    target, real = os.readlink(link), Path(os.path.realpath(link))
    if not real.is_relative_to(root):
        return None
    spelled = os.path.normpath(os.path.join(os.path.dirname(path), target))
    if os.path.isabs(spelled) or is_under(spelled, ".."):
        return os.path.relpath(real, link.parent)
    return target


def require_folder(path: str | Path, what: str = "workspace") -> Path:
    """The folder's real path."""
    if not Path(path).is_dir():
        problem = "is not a folder" if Path(path).exists() else "does not exist"
        raise BadInput(f"the {what} {path} {problem}")
    return Path(path).resolve()

"""The host's programs that a sandbox is given, and the host's paths that must stay out of sight."""

import functools
import os
import site
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.core.examples import examples_folder
from envopt.core.scratch import own_folder
from envopt.sandbox.base import Description, Mount

HOME = "/home/agent"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
PACKAGE = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Tools:
    paths: tuple[Path, ...] = ()
    """Seen at the same place inside, because virtualenvs and scripts hold absolute paths."""
    bins: tuple[Path, ...] = ()
    """What goes on PATH, first to last."""

    def __add__(self, other: "Tools") -> "Tools":
        return Tools(self.paths + other.paths, self.bins + other.bins)

    def mounts(self, given: Sequence[Path] = ()) -> list[Mount]:
        """As few as will do, where the folders in `given` are there already."""
        covered = list(given)
        for path in sorted(set(self.paths)):
            if not any(path.is_relative_to(folder) for folder in covered):
                covered.append(path)
        return [Mount(path.resolve(), str(path)) for path in covered[len(given) :]]

    def search_path(self, rest: str = SYSTEM_PATH) -> str:
        return ":".join(dict.fromkeys([*map(str, self.bins), *rest.split(":")]))


def users_tools(names: Iterable[str]) -> Tools:
    tools = Tools()
    for name in names:
        path = Path(os.path.abspath(os.path.expanduser(name)))
        if not path.exists():
            raise BadInput(f"The tool {name} does not exist. Give the path of a program or a folder.")
        if str(path) in ("/", "/tmp", "/home", "/etc", "/run", "/proc", "/dev"):
            raise BadInput(f"{name} cannot be a tool, because a sandbox has its own. Name a path inside it.")
        if not path.is_dir():
            tools += Tools((path, path.resolve()), (path.parent,))
        elif (path / "bin").is_dir():
            tools += Tools((path, *_interpreter_paths(path / "bin/python")), (path / "bin",))
        else:
            tools += Tools((path,), (path,))
    return tools


@functools.cache
def own_python() -> Tools:
    """The environment that envopt runs in. Of a checkout, only the package's folder is given."""
    python = Path(sys.executable)
    paths = [
        *_environment_parts(),
        Path(sys.base_prefix),
        PACKAGE,
        *_site_folders(),
        *_interpreter_paths(python),
    ]
    return Tools(tuple(path for path in paths if path.exists() and path != Path("/")), (python.parent,))


def plain_env(home: str = HOME, tmp: str = "/tmp") -> dict[str, str]:
    return {"HOME": home, "TMPDIR": tmp, "USER": "agent", "LANG": "C.UTF-8", "TERM": "dumb"}


@functools.cache
def python_env() -> dict[str, str]:
    """What lets envopt's Python import envopt and its libraries under another HOME."""
    env = {"ENVOPT_PYTHON": sys.executable}
    sites = _site_folders()
    if site.ENABLE_USER_SITE:
        env["PYTHONUSERBASE"] = site.getuserbase()
    listed = {
        line for folder in sites for file in folder.glob("*.pth") for line in file.read_bytes().splitlines()
    }
    if PACKAGE.parent not in map(Path.resolve, sites) and bytes(PACKAGE.parent) not in listed:
        env["PYTHONPATH"] = str(PACKAGE.parent)
    return env


def mount_plan(
    description: Description, tools: Tools, given: Sequence[Mount]
) -> tuple[list[Mount], dict[str, bool]]:
    """Every mount (`given` are the tools'), and the places to mask, with whether each is a folder.

    A tool or mount that lies inside a hidden folder was asked for by name, so it is mounted over the mask.
    """
    if in_place := [mount.target + "/" for mount in description.mounts if _is_in_place(mount)]:
        # These show them already, and bwrap refuses to mount on a link, such as a virtualenv's lib64.
        given = [mount for mount in given if not mount.target.startswith(tuple(in_place))]
    masks = _masks(description, given)
    covered = [path for path in tools.paths if any(str(path).startswith(f"{place}/") for place in masks)]
    again = [mount for mount in Tools(tuple(covered)).mounts() if mount not in given]
    if again:
        masks |= _masks(description, again)
    return [*given, *again, *description.mounts], masks


def _is_in_place(mount: Mount) -> bool:
    return not mount.writable and os.path.realpath(mount.source) == os.path.realpath(mount.target)


def _masks(description: Description, tools: Sequence[Mount]) -> dict[str, bool]:
    hidden = {
        os.path.realpath(path) for path in (examples_folder(), own_folder().parent, *description.hidden)
    }
    places = {}
    for mount in (*tools, *description.mounts):
        source = os.path.realpath(mount.source)
        for path in hidden:
            shows = path.startswith(source + "/") or (path == source and mount in tools)
            if shows and os.path.exists(path):
                places[mount.target.rstrip("/") + path.removeprefix(source)] = os.path.isdir(path)
    return {
        place: folder
        for place, folder in places.items()
        if not any(place.startswith(p + "/") for p in places)
    }


def _environment_parts() -> list[Path]:
    """A virtualenv can be made in a project's own folder, whose other files must stay out."""
    prefix = Path(sys.prefix)
    parts = {"bin", "etc", "include", "lib", "lib64", "share", "pyvenv.cfg"}
    known = parts | {".gitignore", "CACHEDIR.TAG"}
    others = [path for path in prefix.iterdir() if path.name not in known and not _is_stamp(path)]
    return [prefix / part for part in parts] if others and sys.prefix != sys.base_prefix else [prefix]


def _is_stamp(path: Path) -> bool:
    return path.is_file() and path.stat().st_size == 0


def _site_folders() -> list[Path]:
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [Path(folder) for folder in (*site.getsitepackages(), *user)]


def _interpreter_paths(python: Path) -> list[Path]:
    """A virtualenv's python is a chain of links into an installation elsewhere."""
    if not python.exists():
        return []
    chain = [python]
    while chain[-1].is_symlink():
        chain.append(Path(os.path.normpath(chain[-1].parent.resolve() / os.readlink(chain[-1]))))
    settings = python.parent.parent / "pyvenv.cfg"
    for line in settings.read_text().splitlines() if settings.is_file() else ():
        key, _, value = line.partition("=")
        if key.strip() == "home":
            chain.append(Path(value.strip(), "python3"))
    # A link in ~/.local/bin must not bring all of ~/.local along.
    return [
        link.parent.parent if any(link.parent.parent.glob("lib*/python3*/os.py")) else link
        for link in chain
        if link.exists() and link.parent.parent != Path("/")
    ]

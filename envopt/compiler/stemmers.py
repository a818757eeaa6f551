"""Snowball's stemmers are plain Python, so a layer carries those that it needs."""

from collections.abc import Iterable
from importlib import metadata, resources
from pathlib import Path

from envopt.compiler.programs.ws.words import ENGLISH
from envopt.core.files import write_atomically

PACKAGE = "snowballstemmer"
STEMMERS_VERSION = metadata.version(PACKAGE)


def write_stemmers(folder: Path, languages: Iterable[str] = ()) -> None:
    """English and these, with their licence, beside `ws` and `do`, where Python looks first."""
    modules = [
        "among.py",
        "basestemmer.py",
        *(f"{language}_stemmer.py" for language in (ENGLISH, *languages)),
    ]
    files = {name: (resources.files(PACKAGE) / name).read_bytes() for name in modules}
    licence = next(file for file in metadata.files(PACKAGE) or () if file.name == "COPYING")
    for name, data in (files | {"__init__.py": b"", "COPYING": licence.read_binary()}).items():
        path = folder / PACKAGE / name
        if not (path.is_file() and path.read_bytes() == data):
            write_atomically(path, data)

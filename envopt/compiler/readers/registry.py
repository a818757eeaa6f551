"""Which reader reads a file.

A reader is a function from a `Path` to a `Content` that raises `Unreadable`. A third party registers one in
the entry point group `envopt.readers`, under the suffix that it reads, without the dot. It replaces
ours for that suffix, and its version is that of its package.
"""

import functools
import shutil
from collections.abc import Callable
from importlib.metadata import entry_points
from pathlib import Path, PurePosixPath
from pkgutil import resolve_name

from envopt.compiler.content import Content, Unreadable
from envopt.compiler.readers.limits import check_file, check_zip
from envopt.core.collection import without_collection
from envopt.core.display import shorten
from envopt.core.errors import BadInput
from envopt.core.files import digest_json
from envopt.core.grid import ZIP_MAGIC

Reader = Callable[[Path], Content]
PLUGINS = "envopt.readers"

_READERS = {
    "sheets": (2, "csv tsv tab psv xlsx xlsm xlsb xls ods"),
    "json_files": (1, "json jsonl ndjson geojson"),
    "yaml_files": (1, "yaml yml"),
    "sqlite_files": (1, "sqlite sqlite3"),
    "duckdb_files": (1, "duckdb ddb parquet"),
    "word": (2, "docx docm dotx doc odt rtf epub"),
    "slides": (2, "pptx pptm ppsx"),
    "pdf": (2, "pdf"),
    "scans": (1, "png jpg jpeg tif tiff bmp gif webp"),
    "html": (2, "html htm xhtml"),
    "markdown": (1, "md markdown mdx"),
    "text": (1, "txt"),
    "mail": (1, "mbox mbx eml"),
    "calendars": (1, "ics ical"),
    "archives": (1, "zip gz tgz tar bz2 xz"),
}
"""Each module's version and suffixes. Raise a version when the same file would read differently."""
SHARED_VERSION = 3
"""The same, for the code that all readers share: decoding, shaping and profiling."""
_CONTAINERS = ("mail", "archives")
_OF_TABLES = ("sheets", "json_files", "sqlite_files", "duckdb_files", "calendars", *_CONTAINERS)
_OF_PLAIN_TEXT = ("markdown", "text", "yaml_files", "html")
TABLE_SUFFIXES = {suffix for module in _OF_TABLES for suffix in _READERS[module][1].split()}
DOCUMENT_SUFFIXES = {
    suffix
    for module, (_, suffixes) in _READERS.items()
    for suffix in suffixes.split()
    if module not in _OF_TABLES + _OF_PLAIN_TEXT
}
BUILT_IN = {
    suffix: f"envopt.compiler.readers.{module}:read"
    for module, (_, suffixes) in _READERS.items()
    for suffix in suffixes.split()
}


@without_collection()
def read_file(path: str | Path) -> Content:
    """Raises only `Unreadable`, whatever is wrong with the file, so that one file never stops a build."""
    path = Path(path)
    try:
        head = check_file(path)
        if not head:
            return Content(notes=["empty file"])
        suffix = _format(path, head)
        if head.startswith(ZIP_MAGIC) and suffix in BUILT_IN:
            check_zip(path)
        reader: Reader = resolve_name(_readers().get(suffix, BUILT_IN["txt"]))
        return reader(path)
    except Unreadable:
        raise
    except BadInput as error:
        raise Unreadable(str(error)) from error
    except RecursionError as error:
        raise Unreadable("nested too deeply") from error
    except MemoryError as error:
        raise Unreadable("too large for this machine's memory") from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise Unreadable(f"cannot be opened: {error.strerror}") from error
        # Parsers raise whatever they like on a damaged file.
        detail = shorten(str(error).replace(str(path), path.name), 120)
        raise Unreadable(f"damaged or unsupported ({type(error).__name__}: {detail})") from error


def reader_version(name: str) -> str:
    """Of whatever reads a file of this name."""
    versions = _versions()
    return versions.get(PurePosixPath(name).suffix.lower().removeprefix("."), versions[""])


@functools.cache
def _readers() -> dict[str, str]:
    return BUILT_IN | {point.name: point.value for point in entry_points(group=PLUGINS)}


@functools.cache
def _versions() -> dict[str, str]:
    """By suffix. A container or a file with an unknown suffix ("") may need any of the readers."""
    own = {
        suffix: f"{module} {version}.{SHARED_VERSION}"
        for module, (version, suffixes) in _READERS.items()
        for suffix in suffixes.split()
    }
    for suffix in ("pdf", *_READERS["scans"][1].split()):  # They read differently once Tesseract is there.
        own[suffix] += " OCR" * bool(shutil.which("tesseract"))
    for point in entry_points(group=PLUGINS):
        own[point.name] = f"{point.value} {point.dist and point.dist.version}.{SHARED_VERSION}"
    containers = [suffix for module in _CONTAINERS for suffix in _READERS[module][1].split()]
    return own | dict.fromkeys(["", *containers], digest_json(own)[:12])


def _format(path: Path, head: bytes) -> str:
    """The suffix, unless it says nothing and the first bytes do."""
    suffix = path.suffix.lower().removeprefix(".")
    if suffix in _readers():
        return suffix
    if head.startswith(b"SQLite format 3\0"):
        return "sqlite"
    if head[8:12] == b"DUCK":
        return "duckdb"
    if head.startswith(b"From ") and b"\nFrom: " in head:
        return "mbox"
    return "pdf" if head.startswith(b"%PDF-") else suffix

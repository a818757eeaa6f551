"""Which reader reads a file.

A reader is a function from a `Path` to a `Content` that raises `Unreadable`. A third party registers one in
the entry point group `envopt.readers`, under the suffix that it reads, without the dot.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from envopt.compiler.content import Content, Unreadable
from envopt.compiler.readers.limits import check_file, check_zip
from envopt.core.collection import without_collection
from envopt.core.display import shorten
from envopt.core.errors import BadInput
from envopt.core.plugins import plugin_names
from envopt.core.tables import ZIP_MAGIC

Reader = Callable[[Path], Content]

_SUFFIXES = {
    "sheets": "csv tsv tab psv xlsx xlsm xlsb xls ods",
    "json_files": "json jsonl ndjson geojson",
    "yaml_files": "yaml yml",
    "sqlite_files": "sqlite sqlite3",
    "duckdb_files": "duckdb ddb parquet",
    "word": "docx",
    "slides": "pptx",
    "pdf": "pdf",
    "html": "html htm xhtml",
    "markdown": "md markdown mdx",
    "text": "txt",
    "mail": "mbox mbx eml",
    "calendars": "ics ical",
    "archives": "zip gz tgz tar bz2 xz",
}
BUILT_IN = {
    suffix: f"envopt.compiler.readers.{module}:read"
    for module, suffixes in _SUFFIXES.items()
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


@functools.cache
def _readers() -> dict[str, str]:
    return plugin_names("readers", BUILT_IN)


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

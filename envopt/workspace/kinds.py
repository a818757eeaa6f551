"""What kind of material a file holds, going by its name."""

from pathlib import PurePosixPath
from typing import Literal

from envopt.core.tables import WORKBOOK_SUFFIXES

Kind = Literal["tables", "documents", "code", "other"]

SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "tables": (*WORKBOOK_SUFFIXES, ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".db", ".sqlite",
               ".sqlite3", ".duckdb", ".mbox", ".eml", ".ics"),
    "documents": (".pdf", ".docx", ".doc", ".odt", ".rtf", ".pptx", ".epub", ".html", ".htm", ".md", ".rst",
                  ".txt"),
    "code": (".py", ".js", ".jsx", ".ts", ".tsx", ".go", ".rs", ".java", ".kt", ".scala", ".c", ".h", ".cc",
             ".cpp", ".cs", ".rb", ".php", ".swift", ".sql", ".sh"),
}  # fmt: skip


def kind_of(path: str) -> Kind:
    suffix = PurePosixPath(path).suffix.lower()
    return next((kind for kind, suffixes in SUFFIXES.items() if suffix in suffixes), "other")

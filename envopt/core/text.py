"""Text as people save it: any encoding, byte order mark and line end."""

import re
from pathlib import Path

from envopt.core.errors import BadInput

_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be",
    "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1258", "cp874",
    "cp850", "cp866", "mac-roman", "iso8859-2", "iso8859-5", "iso8859-7", "koi8-u",
    "cp932", "euc-jp", "cp949", "gb18030", "big5hkscs",
)  # fmt: skip
"""What editors and spreadsheets save. With rarer ones to choose from, chardet misreads more short files."""

_STRING_OR_EXTRA = re.compile(r'("(?:[^"\\\n]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=\s*[\]}])', re.DOTALL)
_CONTROL_BYTES = bytes([*range(7), *range(14, 26), 28, 29, 30])


def find_encoding(data: bytes) -> str:
    """Python's name for the encoding of `data`. A name that does not start with "utf" is a guess."""
    import chardet

    # By default chardet looks only at the start, and would miss a first accent far into a file.
    found = chardet.detect(data, max_bytes=len(data) or 1, include_encodings=_ENCODINGS, compat_names=False)
    return "utf-8" if found["encoding"] in (None, "ascii") else str(found["encoding"])


def decode(data: bytes) -> str:
    """The text in `data`, with no byte order mark, and every line ended by a line feed."""
    return decode_naming(data)[0]


def decode_naming(data: bytes) -> tuple[str, str]:
    """The text and its encoding."""
    encoding = find_encoding(data)
    text = data.decode(encoding, "replace")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff").removesuffix("\x1a"), encoding


def read_bytes(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror or error}") from error


def read_text(path: str | Path) -> str:
    data = read_bytes(path)
    if is_binary(data):
        raise BadInput(f"{path} is not a text file")
    return decode(data)


def is_binary(data: bytes) -> bool:
    """Judged by the first bytes: text has next to no control bytes, unless it is in UTF-16 or UTF-32."""
    head = data[:8192]
    controls = len(head) - len(head.translate(None, _CONTROL_BYTES))
    return controls > 1 + len(head) // 100 and not find_encoding(head).startswith(("utf-16", "utf-32"))


def strict_json(text: str) -> str:
    """Comments and trailing commas become blanks, which keeps every line and column where it was."""
    for _ in range(2):  # A comment may stand between a trailing comma and its bracket.
        text = _STRING_OR_EXTRA.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
    return text

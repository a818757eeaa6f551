"""Token counts: tiktoken where its encoding is on disk, else an estimate. Neither uses the network."""

import functools
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from envopt.core.errors import BadInput, EnvoptError
from envopt.core.files import cache_folder, digest_file

ENCODING = "o200k_base"
ESTIMATE = "estimate"

_URL = f"https://openaipublic.blob.core.windows.net/encodings/{ENCODING}.tiktoken"
_FILE_NAME = hashlib.sha1(_URL.encode(), usedforsecurity=False).hexdigest()
_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"

# tiktoken's time is quadratic in the length of one word, and tool output can hold a word of megabytes.
_PIECE = 10_000


@dataclass(frozen=True)
class TokenCounter:
    name: str
    count: Callable[[str], int]


def token_counter(name: str | None = None) -> TokenCounter:
    """The counter of that name, or the best that this machine has.

    A run records the name and asks for it again, so that it never mixes two counters.
    """
    if name not in (None, ENCODING, ESTIMATE):
        raise BadInput(f"unknown token counter {name!r}: use {ENCODING} or {ESTIMATE}")
    folder = None if name == ESTIMATE else encoding_folder()
    if folder:
        return _load_tiktoken(folder)
    if name == ENCODING:
        raise BadInput(
            f"tokens are counted with {ENCODING} here, and its file is not on this machine: "
            "fetch it with `envopt doctor`, or set TIKTOKEN_CACHE_DIR to a folder that holds it"
        )
    return TokenCounter(ESTIMATE, estimate_tokens)


def encoding_folder() -> Path | None:
    """Where an intact copy of the encoding is. tiktoken would download over a damaged one."""
    chosen = os.environ.get("TIKTOKEN_CACHE_DIR") or os.environ.get("DATA_GYM_CACHE_DIR")
    theirs = Path(chosen) if chosen else Path(tempfile.gettempdir(), "data-gym-cache")
    for folder in (theirs, cache_folder() / "tiktoken"):
        file = folder / _FILE_NAME
        if os.access(file, os.R_OK) and file.is_file() and digest_file(file) == _SHA256:
            return folder
    return None


def fetch_encoding() -> Path:
    """Download the encoding unless it is on disk, and say where it is. Call this only when the user asks."""
    from tiktoken.load import read_file_cached

    if folder := encoding_folder():
        return folder / _FILE_NAME
    folder = cache_folder() / "tiktoken"
    try:
        with _tiktoken_cache(folder):
            read_file_cached(_URL, _SHA256)
    except (OSError, ValueError) as error:
        raise EnvoptError(f"cannot fetch {_URL} ({type(error).__name__}); tokens stay estimated") from error
    return folder / _FILE_NAME


@contextmanager
def _tiktoken_cache(folder: Path) -> Iterator[None]:
    """tiktoken takes its folder from the environment alone."""
    before = os.environ.get("TIKTOKEN_CACHE_DIR")
    os.environ["TIKTOKEN_CACHE_DIR"] = str(folder)
    try:
        yield
    finally:
        if before is None:
            del os.environ["TIKTOKEN_CACHE_DIR"]
        else:
            os.environ["TIKTOKEN_CACHE_DIR"] = before


@functools.cache
def _load_tiktoken(folder: Path) -> TokenCounter:
    import tiktoken

    with _tiktoken_cache(folder):
        encode = tiktoken.get_encoding(ENCODING).encode_ordinary

    def count(text: str) -> int:
        return sum(len(encode(text[start : start + _PIECE])) for start in range(0, len(text), _PIECE))

    return TokenCounter(ENCODING, count)


def _shape_of(byte: int) -> str:
    """a, A, 0, space, n (line end) or . (punctuation); beyond ASCII, a character's length in UTF-8."""
    if byte >= 0x80:
        return "4" if byte >= 0xF0 else "3" if byte >= 0xE0 else "2" if byte >= 0xC0 else "+"
    character = chr(byte)
    if character.isalnum():
        return "a" if character.islower() else "A" if character.isupper() else "0"
    return " " if character in " \t" else "n" if character in "\r\n" else "."


def _only(shapes: bytes) -> bytes:
    return bytes(ord("x") if byte in shapes else ord(" ") for byte in range(256))


_SHAPES = "".join(map(_shape_of, range(256))).encode()
_DIGITS = _only(b"0")

# Tokens for each run of a kind of character, and for each pattern: a least-squares fit to o200k_base on
# tables, prose, mail, code and JSON. `python -m benchmarks tokens` checks it on agents' transcripts.
_RUNS = ((_only(b"aA"), b"x ", 0.88), (_only(b"."), b"x ", 0.93), (_only(b"n"), b"x ", 0.98),
         (_only(b" "), b"xx ", 0.36))  # fmt: skip
_PATTERNS = ((b"aA", 1.38), (b"AA", 0.3), (b"Aa", 0.26), (b"aaaaa", 0.24), (b" 0", 1.08), (b".n", -0.54),
             (b"...", 0.05), (b"2", 0.22), (b"3", 0.73), (b"4", 1.75))  # fmt: skip
_THREE_DIGITS = 1.07

_WINDOWS, _WINDOW = 32, 256


def estimate_tokens(text: str) -> int:
    """About what o200k_base would count, from the shapes of words. Long text is sampled evenly."""
    if not text:
        return 0
    sample = text
    if len(text) > 2 * _WINDOWS * _WINDOW:
        stride = len(text) // _WINDOWS
        sample = "".join(text[start : start + _WINDOW] for start in range(0, stride * _WINDOWS, stride))
    shapes = sample.encode(errors="replace").translate(_SHAPES) + b"+"
    tokens = _THREE_DIGITS * shapes.translate(_DIGITS).replace(b"xxx", b"x ").count(b"x ")
    for table, end, weight in _RUNS:
        tokens += weight * shapes.translate(table).count(end)
    for pattern, weight in _PATTERNS:
        tokens += weight * shapes.count(pattern)
    return max(1, round(tokens * len(text) / len(sample)))

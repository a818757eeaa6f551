"""Text as people save it: any encoding, byte order mark and line end."""

import codecs
import re
from pathlib import Path

from envopt.core.errors import BadInput

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "cp949", "gb18030", "big5"]
_LATIN = {"cp1252": 1, "mac_roman": 1, "cp1250": 3, "cp850": 3}  # A rarer one must fit this much better.
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_HIGH_WORD = re.compile(rb"[A-Za-z]{0,2}[\x80-\xff]+[A-Za-z]{0,2}")
_ODD_IN_A_WORD = re.compile(
    r"[a-z][À-ÖØ-ÞŒŠŽŸ]|[A-Za-z][^\w\s’‘“”–—…´°·«»®™€£]+[A-Za-z]|[A-Za-z][¹²³¼½¾ƒˆªº][a-z]"
    r"|[A-Z][À-ÖØ-ÞŒŠŽŸ][a-z]|[a-z]‘|[\x80-\x9f\ufffd\u2500-\u259f]"
)
_SAMPLE_BYTES = 200_000


def decode(data: bytes) -> str:
    """The text in `data`, with no byte order mark, and every line ended by a line feed."""
    return decode_naming(data)[0]


def decode_naming(data: bytes) -> tuple[str, str]:
    """The text and its encoding. An encoding whose name does not start with "utf" is a guess."""
    encoding = _wide_encoding(data) or "utf-8"
    try:
        text = data.decode(encoding, "strict" if encoding == "utf-8" else "replace")
    except UnicodeDecodeError:
        text, encoding = _decode_legacy(data.removeprefix(codecs.BOM_UTF8))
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
    """Judged by the first bytes: text has next to no control characters."""
    head = data[:8192]
    if _wide_encoding(head):
        return False
    controls = len(head) - len(head.translate(None, bytes([*range(7), *range(14, 26), 28, 29, 30])))
    return controls > 1 + len(head) // 100


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 5 and min(even, odd) <= len(head) / 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _decode_legacy(data: bytes) -> tuple[str, str]:
    runs = _HIGH_RUN.findall(data)[:2000]
    valid = sum("\ufffd" not in run.decode("utf-8", "replace") for run in runs)
    if valid > len(runs) / 2:
        # UTF-8 with a few bytes pasted in from Windows.
        escaped = data.decode("utf-8", "surrogateescape")
        text = re.sub(
            "[\udc80-\udcff]", lambda m: _decode_all(bytes([ord(m[0]) - 0xDC00]), "cp1252"), escaped
        )
        return text, "mixed utf-8 and cp1252"
    encoding = _other_script(data, runs) or _latin_encoding(data)
    return _decode_all(data, encoding), encoding


def _other_script(data: bytes, runs: list[bytes]) -> str | None:
    """Accents stand alone inside ASCII words; Cyrillic, Greek or Chinese words are runs of high bytes."""
    sample = (
        data[: data.rfind(b"\n", 0, _SAMPLE_BYTES) + 1 or None][:_SAMPLE_BYTES]
        if len(data) > _SAMPLE_BYTES
        else data
    )
    high = sum(map(len, runs))
    in_words = len(re.findall(rb"[A-Za-z][a-z][\x80-\xff]", sample))
    if high < 2 * len(runs) or high < len(sample) / 200 or in_words > len(runs) / 3:
        return None
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=_OTHER_SCRIPTS).best()
    return best.encoding if best else None


def _latin_encoding(data: bytes) -> str:
    """The code page that makes the fewest odd words. Detectors misjudge files with few accents."""
    starts = [match.start() for match, _ in zip(_HIGH_RUN.finditer(data), range(2000), strict=False)]
    words = b" ".join(_HIGH_WORD.findall(b" ".join(data[max(at - 2, 0) : at + 6] for at in starts)))
    return min(
        _LATIN, key=lambda name: _LATIN[name] * len(_ODD_IN_A_WORD.findall(words.decode(name, "replace")))
    )


def _decode_all(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        escaped = data.decode(encoding, "surrogateescape")
        return re.sub("[\udc80-\udcff]", lambda match: chr(ord(match[0]) - 0xDC00), escaped)

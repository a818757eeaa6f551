"""Masking secrets in text: keys by the rules of the Kingfisher scanner, and passwords by their labels.

Only the scanner's offline matching is used. Masking keeps every line where it is.
"""

import functools
import re
import string
from collections.abc import Iterator
from typing import TYPE_CHECKING

from envopt.core.files import cache_folder

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MASK = "[secret]"

KNOWN_KEYS = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\n|[\w-]+: .*\n)*([\w+/]{20,}[\w+/=\s\\\0]*)",
    r"(sk-(?<!\wsk-)(?=[\w-]*\d)(?=[\w-]*[^\W_]{12})[\w-]{24,})",
    r"(sk_(?:live|test)_\w{10,})",
    r"(A[KS]IA[0-9A-Z]{16})\b",
    r"(gh[pousr]_[A-Za-z0-9]{30,})",
    r"(github_pat_\w{30,})",
    r"(xox[bpas]-[\w-]{20,})",
    r"(AIza[\w-]{35})",
    r"(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)",
    r"://[\w.%+-]*:([^\s@/$\0{<\[*][^\s@/\0]{2,})@\w",
)
"""The scanner passes over these where one is cut short, has a wrong checksum or lacks its other half.
Each begins with a literal, so that a search of a large catalog runs at the speed of memory."""
_KEYS = [re.compile(key) for key in (*KNOWN_KEYS, r"B(?:earer|asic) ((?=[\w.+/-]*\d)[\w.+/=-]{16,})")]

_PASSWORD = (
    r"pass ?(?:words?|wd|phrase|code)|(?:db|smtp|ftp)_pass|pwd|passwort"
    r"|kennwort|mot de passe|contraseña|wachtwoord|secret"
    r"|(?:api|access|secret|private|account|auth|signing|encryption|licen[cs]e)[ _-]?(?:key|token)"
)
_LABEL = rf"(?:(?P<password>{_PASSWORD})|token|credentials?)(?:[ _-]?hash)?"
_FIELD = re.compile(rf"(?:^|[\W_]|(?-i:(?<=[a-z])(?=[A-Z]))){_LABEL}(?:[ _]?\d| \(.*\))?\W*$", re.IGNORECASE)
_HINTS = ("pass", "pwd", "secret", "key", "token", "credential", "kennwort", "contraseña", "wachtwoord")
_ASSIGNED = re.compile(
    _LABEL + r"""(?:\\?["'\]*`]){0,2}(?P<sign>[ \t]*(?::=|=>|[:=|>]|\t)\**| is:? )[ \t]*"""
    r"""(?:\\?(?P<quote>["'`])(?P<quoted>[^\0]{4,200}?)\\?(?P=quote)"""
    r"""|(?P<bare>[^\s\0"'`<>|=:][^\s\0"'`<;|]{2,}[^\s\0"'`<;|.,)])(?P<more> \w)?)""",
    re.IGNORECASE,
)
_NO_VALUE = re.compile(
    r"[$%{<\[(*].*[}>\])%*]|\$[A-Z_]+|[\W_]*|x+|none|null|true|false|yes|no|n/a|str(?:ing)?|text|required"
    r"|optional|https?://.*",
    re.IGNORECASE,
)
_WORD_BYTES = (string.ascii_letters + string.digits + "_-+").encode()
_AS_RUNS = bytes(ord("a") if byte in _WORD_BYTES else ord(" ") for byte in range(256))
_LONG_RUN = re.compile(b"a" * 20 + b"+")
_RANDOM = re.compile(rb"[A-Za-z]\d+[A-Za-z]+\d|\d[A-Za-z]+\d+[A-Za-z]|(?:[a-z]{1,2}[A-Z]{1,3}){4}")
_HEXADECIMAL = re.compile(rb"[\da-fA-F-]+")
_WORD = re.compile(r"[\w.+/=-]{20,}")


def mask(text: str, is_code: bool = False) -> str:
    """In code, a value that has no quotes is a name and not a password."""
    for secret in _scanned(text):
        text = text.replace(secret, _masked_lines(secret))
    for key in _KEYS:
        text = key.sub(lambda match: _with_mask(match, 1), text)
    lower = text.lower()
    if not _has_hint(lower):
        return text
    lines = text.split("\n")
    for at, line in enumerate(lower.split("\n")):
        if _has_hint(line):
            lines[at] = _ASSIGNED.sub(functools.partial(_assigned, is_code=is_code), lines[at])
            if not is_code:
                _mask_columns(lines, at)
    return "\n".join(lines)


def is_secret_field(label: str, value: str) -> bool:
    """Whether a value is a secret by the header or the label that it stands under."""
    field = _field(label)
    return bool(field and _is_secret(field, value.strip()))


def names_secrets(label: str) -> bool:
    return _field(label) is not None


@functools.lru_cache(maxsize=1024)
def _field(label: str) -> re.Match[str] | None:
    """A sentence that ends in such a word, as a survey's question may, is no label."""
    return _FIELD.search(label) if len(label) < 60 and len(label.split()) < 5 and "?" not in label else None


def _is_secret(label: re.Match[str], value: str) -> bool:
    """A token may also be a word of a text, or a coin."""
    if _NO_VALUE.fullmatch(value) or MASK in value:
        return False
    return bool(label["password"]) or (len(value) > 11 and " " not in value and _is_no_word(value))


def _has_hint(lower: str) -> bool:
    return any(map(lower.__contains__, _HINTS))


def _is_no_word(value: str) -> bool:
    return bool(re.search(r"[\d!@#$%^&*]", value))


def _assigned(match: re.Match[str], is_code: bool) -> str:
    group = "quoted" if match["quote"] else "bare"
    value = match[group]
    if match["quote"]:
        is_value = not names_secrets(value) or _is_no_word(value)
        is_value = is_value and not (" " in value and (is_code or value.endswith((".", ":"))))
    else:
        is_prose = bool(match["more"]) or not {*match["sign"]} & {*":=>"}
        is_value = not is_code and "(" not in value and (_is_no_word(value) or not is_prose)
    return _with_mask(match, group) if is_value and _is_secret(match, value) else match[0]


def _mask_columns(lines: list[str], header: int) -> None:
    """Where a line is the header of a printed table, mask what stands under its labels of secrets."""
    separator = next((mark for mark in "\t|;," if mark in lines[header]), "")
    if separator in (",", ";") and f"{separator} " in lines[header]:
        return  # It is a sentence.
    labels = _cells(lines[header], separator)
    places = [at for at, label in enumerate(labels) if names_secrets(label.strip())]
    is_first = not header or len(_cells(lines[header - 1], separator)) != len(labels)
    if len(labels) < 3 or not places or not is_first or any(len(label.split()) > 5 for label in labels):
        return
    for number in range(header + 1, len(lines)):
        if len(cells := _cells(lines[number], separator)) != len(labels):
            return
        for at in places:
            if is_secret_field(labels[at].strip(), cells[at]):
                cells[at] = cells[at].replace(cells[at].strip(), MASK)
        lines[number] = lines[number].replace(lines[number].strip(), "".join(cells))


def _cells(line: str, separator: str) -> list[str]:
    """With the separators between them. Without one, a wide space parts the cells."""
    parting = rf'({re.escape(separator)})(?=(?:[^"]*"[^"]*")*[^"]*$)' if separator else "( {2,})"
    return re.split(parting, line.strip()) if len(line) < 2000 else []


def _with_mask(match: re.Match[str], group: int | str) -> str:
    start, end = (at - match.start() for at in match.span(group))
    return match[0][:start] + _masked_lines(match[group]) + match[0][end:]


def _masked_lines(secret: str) -> str:
    """A private key has many lines, and the match may run on into the words after it."""
    return re.sub(r"[^\s\0]{16,}|[^\s\0]+=", MASK, secret) if re.search(r"[\n\0]", secret) else MASK


def _scanned(text: str) -> list[str]:
    """Longest first. Loading the rules takes a while, so only lines with a random-looking word get there."""
    lines = "\n".join(_suspect_lines(text.encode(errors="replace")))
    if not lines:
        return []
    # Many rules expect a space or a quote after a key, where a sheet or a sentence has a comma or a stop.
    words = "\n\0\n".join(word.rstrip(".") for word in _WORD.findall(lines))
    found = {finding.secret for finding in _scanner().scan(f"{lines}\n\0\n{words}\n") if finding.visible}
    return sorted((secret for secret in found if len(secret) > 11), key=lambda secret: (-len(secret), secret))


def _suspect_lines(data: bytes) -> Iterator[str]:
    end = 0
    for run in _LONG_RUN.finditer(data.translate(_AS_RUNS)):
        if run.start() >= end and _RANDOM.search(data, *run.span()):
            before = data[max(run.start() - 80, 0) : run.start()].rpartition(b"\n")[2].decode(errors="ignore")
            # A hexadecimal word is nearly always a hash or an id.
            if not _HEXADECIMAL.fullmatch(data, *run.span()) or _has_hint(before.lower()):
                end = data.find(b"\n", run.end()) + 1 or len(data)
                yield data[data.rfind(b"\n", 0, run.start()) + 1 : end].decode() + "\0"


@functools.cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules(cache_dir=cache_folder() / "secret-rules"), base64=False)

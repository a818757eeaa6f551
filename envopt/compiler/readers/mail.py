"""Mailboxes and single messages: a row a message, with its decoded body. Attachments are read too."""

import email
import re
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.utils import getaddresses, parsedate_to_datetime
from pathlib import Path
from typing import Any

from envopt.compiler.content import Content, Passage, Unreadable
from envopt.compiler.readers.html import visible_text
from envopt.compiler.readers.members import read_members
from envopt.compiler.shaping.stored import encodable, table_of
from envopt.core.text import decode

_COLUMNS = (
    *("sent", "sender", "recipients", "subject", "body", "sender_name", "recipient_names", "cc", "bcc"),
    *("utc_offset", "attachments", "labels", "message_id", "in_reply_to"),
)
_ENVELOPE = re.compile(rb"^From [^\n]*\n(?=[!-9;-~]+:)", re.MULTILINE)
_NOTES = {"sent": "the sender's clock", "recipients": "To addresses, joined by ', '"}


def read(path: Path) -> Content:
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf").lstrip()
    single = path.suffix.lower() == ".eml"
    chunks = (
        [data] if single else [re.sub(rb"(?m)^>(>*From )", rb"\1", c) for c in _ENVELOPE.split(data) if c]
    )
    rows = []
    attachments: dict[str, bytes] = {}
    skipped = 0
    for number, chunk in enumerate(chunks, 1):
        message = email.message_from_bytes(chunk)
        if not any(name in message for name in ("From", "To", "Subject", "Date")):
            skipped += 1
            continue
        body, files = _parts(message)
        rows.append(_row(message, body, [name for name, _ in files]))
        for at, (name, payload) in enumerate(files, 1):
            member = name if single else f"message {number}/{name}"
            attachments[f"{at}/{member}" if member in attachments else member] = payload
    if not rows:
        raise Unreadable("damaged: no mail headers found")
    table = table_of("", _COLUMNS, rows, keep=5)
    for column in table.columns:
        column.note = _NOTES.get(column.name, column.note)
    if skipped:
        table.complete = False
        table.warnings.append(f"{skipped} part(s) with no mail headers left out")
    content = read_members(attachments)
    content.tables.insert(0, table)
    if single:
        sent, sender, recipients, subject, body = rows[0][:5]
        text = f"From: {sender}\nTo: {recipients}\nDate: {sent}\nSubject: {subject}\n\n{body}"
        content.passages.insert(0, Passage(encodable(text), encodable(subject)))
    return content


def _row(message: Message, body: str, files: list[str]) -> tuple[Any, ...]:
    sent, offset = _header(message, "Date"), ""
    try:
        moment = parsedate_to_datetime(sent)
        sent, offset = moment.replace(tzinfo=None).isoformat(" "), moment.isoformat()[19:]
    except (ValueError, OverflowError):
        pass  # It stays as written, and the column stays text.
    sender_name, sender = _addresses(message, "From")
    recipient_names, recipients = _addresses(message, "To")
    return (
        *(sent, sender, recipients, _header(message, "Subject"), body, sender_name, recipient_names),
        *(_addresses(message, "Cc")[1], _addresses(message, "Bcc")[1], offset, ", ".join(files)),
        *(_header(message, name) for name in ("X-Gmail-Labels", "Message-ID", "In-Reply-To")),
    )


def _decode(data: bytes, charset: str | None) -> str:
    """A part that names no charset, or a wrong one, is read like any file."""
    try:
        return data.decode(charset).replace("\r\n", "\n") if charset else decode(data)
    except (LookupError, ValueError):
        return decode(data)


def _words(value: Any) -> str:
    """A header's text, from its encoded words and raw bytes."""
    try:
        pieces = decode_header(value)
    except HeaderParseError:
        return str(value)
    texts = (
        piece if isinstance(piece, str) else _decode(piece, charset or "raw-unicode-escape")
        for piece, charset in pieces
    )
    return " ".join("".join(texts).split())


def _header(message: Message, name: str) -> str:
    return _words(message.get(name, ""))


def _addresses(message: Message, name: str) -> tuple[str, str]:
    """Names and addresses. They are split before decoding, since an encoded name may hold a comma."""
    values = [each if isinstance(each, str) else _words(each) for each in message.get_all(name, [])]
    pairs = getaddresses(values)
    addresses = ", ".join(address for _, address in pairs if address)
    return ", ".join(_words(person) for person, _ in pairs if person), addresses or _header(message, name)


def _parts(message: Message) -> tuple[str, list[tuple[str, bytes]]]:
    """The body, as plain text, and the attachments."""
    payload: Any = message.get_payload()
    if message.is_multipart():
        parts = [_parts(part) for part in payload]
        texts = [text for text, _ in parts if text]
        if message.get_content_type() == "message/rfc822":
            texts.insert(
                0, f"Attached message from {_header(payload[0], 'From')}: {_header(payload[0], 'Subject')}"
            )
        chosen = texts[:1] if message.get_content_subtype() == "alternative" else texts
        return "\n\n".join(chosen), [file for _, files in parts for file in files]
    data: Any = message.get_payload(decode=True) or b""
    name = _words(message.get_filename(""))
    if name or message.get_content_type() not in ("text/plain", "text/html"):
        return "", [(name or f"attachment.{message.get_content_subtype().replace('calendar', 'ics')}", data)]
    text = _decode(data, message.get_content_charset())
    return (visible_text(text) if message.get_content_subtype() == "html" else text).strip(), []

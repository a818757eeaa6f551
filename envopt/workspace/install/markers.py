"""The marked block that `apply` adds to a user's own text file, in that file's encoding and line ends."""

import codecs
import re

BEGIN = "<!-- envopt:begin -->"
END = "<!-- envopt:end -->"

_BLOCK = re.compile(rf"(\r?\n)?(?:# )?{BEGIN}(?:(?!{BEGIN}).)*?{END}(\r?\n)?", re.DOTALL)


def with_block(data: bytes, text: str, comment: str = "") -> bytes:
    """The file with `text` as its one block, where the block was or else last. `comment` may be "# "."""
    encoding = _encoding(data)
    own = data.decode(encoding, "surrogateescape")
    newline = "\r\n" if "\r\n" in own or own.endswith("\r") else "\n"
    lines = text.replace(BEGIN, "").replace(END, "").strip().splitlines()
    block = newline.join([comment + BEGIN, *lines, comment + END, ""])
    if old := _BLOCK.search(own):
        merged = own[: old.start()] + (old[1] or "") + block + _BLOCK.sub(_gap, own[old.end() :])
    else:
        merged = own + (newline if own else "") + block
    return merged.encode(encoding, "surrogateescape")


def without_block(data: bytes) -> bytes:
    """The exact inverse of `with_block`, which also keeps whatever was written around the block since."""
    encoding = _encoding(data)
    return _BLOCK.sub(_gap, data.decode(encoding, "surrogateescape")).encode(encoding, "surrogateescape")


def block_text(data: bytes) -> str | None:
    """What stands between the markers."""
    block = _BLOCK.search(data.decode(_encoding(data), "replace"))
    return "\n".join(block[0].partition(BEGIN)[2].partition(END)[0].strip().splitlines()) if block else None


def _gap(block: re.Match[str]) -> str:
    """Lines before and after a block must not run together once it is gone."""
    before, after = block.string[: block.start()], block.string[block.end() :]
    return (block[1] or "") if before and after and not before.endswith("\n") else ""


def _encoding(data: bytes) -> str:
    """Any other encoding passes through UTF-8 byte for byte, with its stray bytes escaped."""
    for mark, encoding in ((codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")):
        if data.startswith(mark) and data.decode(encoding, "replace").encode(encoding) == data:
            return encoding
    return "utf-8"

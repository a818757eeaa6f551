"""How text is written that a person sees struck, raised, changed or not at all, and the symbol fonts."""

import re
from collections.abc import Iterable

_KINDS = ("raised", "lowered", "struck", "hidden", "inserted", "deleted")
"""Innermost first."""
_SYMBOL = dict(
    zip(
        [*range(0x20, 0x7F), *range(0xA0, 0xE6)],
        " !∀#∃%&∋()∗+,-./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼"
        "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑",
        strict=True,
    )
)
_FONTS = {
    "symbol": _SYMBOL | {0xF1: "〉", 0xF2: "∫"},
    "wingdings": dict(
        zip(b"JKLlnoqx\xa7\xa8\xdf\xe0\xe1\xe2\xfb\xfc\xfd\xfe", "☺😐☹●■☐☐☒▪☐←→↑↓✗✓☒☑", strict=True)
    ),
    "wingdings 2": dict(zip(b"OPQRST\xa3", "✗✓☒☑☒☒☐", strict=True)),
    "webdings": dict(zip(b"acr", "✓☐✗", strict=True)),
    "wingdings 3": {},
}
_SHIFTED = re.compile(r"⟦(raised|lowered): ([^⟦⟧]*)⟧")


def marked(text: str, kinds: Iterable[str]) -> str:
    """One run of text. `tidy` joins the runs of a paragraph."""
    for kind in sorted(set(kinds), key=_KINDS.index) if text else ():
        text = f"⟦{kind}: {text}⟧"
    return text


def tidy(text: str) -> str:
    """Neighbouring runs of one kind become one, and short marks take their short form: 12^3, ~~90~~."""
    if "⟦" not in text:
        return text
    parts: list[str] = []
    opened: list[str] = []
    closed: list[str] = []  # Since the last text. Their brackets wait, in case the next run opens them again.
    for part in filter(None, re.split(r"(⟦\w+: |⟧)", text)):
        if part == "⟧" and opened:
            closed.append(opened.pop())
        elif closed and part == closed[-1]:
            opened.append(closed.pop())
        else:
            parts.append("⟧" * len(closed) + part)
            closed.clear()
            opened += [part] * bool(re.fullmatch(r"⟦\w+: ", part))
    text = _SHIFTED.sub(_shifted, "".join(parts) + "⟧" * (len(closed) + len(opened)))
    text = re.sub(r"⟦\w+: (\s*)⟧", r"\1", text)
    return re.sub(r"⟦struck: (\s*)([^\s⟦⟧]+)(\s*)⟧", r"\1~~\2~~\3", text)


def in_font(text: str, font: str) -> str:
    """A symbol font draws other signs than its letters say: in Symbol, m is µ."""
    signs = _FONTS.get(font.strip("' ").lower())
    if signs is None:
        return text
    codes = (ord(char) - 0xF000 * (0xF000 <= ord(char) <= 0xF0FF) for char in text)
    return "".join(
        chr(code) if code > 0xFF or code <= 0x20 else signs.get(code, f"⟦symbol: {font} {code:X}⟧")
        for code in codes
    )


def notes_on(text: str) -> list[str]:
    if "⟦deleted: " in text or "⟦inserted: " in text:
        return ["has tracked changes that are not accepted yet, marked ⟦deleted: …⟧ and ⟦inserted: …⟧"]
    return []


def _shifted(match: re.Match[str]) -> str:
    text, before = match[2], match.string[: match.start()][-1:]
    after = " " * match.string[match.end() : match.end() + 1].isdigit()
    if match[1] == "lowered":
        return f"_{text}{after}" if before.isdigit() else text
    is_plain = not text.strip(" ®™*†‡") or text.strip() in ("st", "nd", "rd", "th") or text.startswith("[")
    return text if is_plain else f"^{text}{after}"

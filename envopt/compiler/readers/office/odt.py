"""Writes into an odt what anydoc would drop or misread: changes, hidden and raised text, comments."""

from typing import Any

from envopt.compiler.readers.office.blocks import Prepared
from envopt.compiler.readers.office.marks import in_font, marked
from envopt.compiler.readers.office.package import Package, attribute, tag

_PARAGRAPHS = ("{*}p", "{*}h")


def prepare(data: bytes) -> Prepared:
    package, prepared = Package(data), Prepared(b"")
    if b"encryption-data" in package.parts.get("META-INF/manifest.xml", b""):
        return Prepared(data)
    root = package.tree("content.xml")
    roots = [root, *(package.tree(name) for name in package.parts if name == "styles.xml")]
    looks = {attribute(style, "name"): style for each in roots[::-1] for style in each.iter("{*}style")}
    for comment in list(root.iter("{*}annotation")):
        prepared.sides.setdefault("Comments", []).append(
            f"[{comment.findtext('{*}creator')}] {_text(comment)}"
        )
        comment.clear(keep_tail=True)
    for kind in ("header", "footer"):
        prepared.sides[kind.capitalize()] = [_text(each) for each in roots[-1].iter("{*}" + kind)]
    deleted = {
        attribute(region, "id"): _text(region)
        for region in root.iter("{*}changed-region")
        if region.find("{*}deletion") is not None
    }
    insertions = {attribute(each.getparent(), "id") for each in root.iter("{*}insertion")}
    _Marker(looks, deleted, insertions).mark(root.find("{*}body"), [], "")
    package.put("content.xml", root)
    prepared.data = package.packed()
    return prepared


class _Marker:
    def __init__(self, styles: dict[str, Any], deleted: dict[str, str], insertions: set[str]) -> None:
        self._styles, self._deleted, self._insertions = styles, deleted, insertions
        self._open: set[str] = set()

    def mark(self, element: Any, kinds: list[str], font: str) -> None:
        look = self._look(attribute(element, "style-name"))
        font = look.get("font-name", font).removesuffix("1")
        is_hidden = "none" in (look.get("display"), attribute(element, "display"))
        kinds = [*kinds, *["hidden"] * is_hidden, *_shift(look.get("text-position", ""))]
        element.text = self._written(element.text, kinds, font)
        for child in element:
            name, change = tag(child), attribute(child, "change-id")
            if name == "change-start" and change in self._insertions:
                self._open.add(change)
            elif name == "change-end":
                self._open.discard(change)
            self.mark(child, kinds, font)
            gone = self._deleted.get(change, "") if name == "change" else ""
            child.tail = marked(gone, ["deleted"]) + self._written(child.tail, kinds, font)

    def _written(self, text: str | None, kinds: list[str], font: str) -> str:
        if not text or text.isspace():
            return text or ""
        return marked(in_font(text, font), [*kinds, *["inserted"] * bool(self._open)])

    def _look(self, name: str, depth: int = 20) -> dict[str, str]:
        if name not in self._styles or not depth:
            return {}
        style = self._styles[name]
        pairs = (pair for each in style.iterfind("{*}text-properties") for pair in each.items())
        own = {key.rpartition("}")[2]: value for key, value in pairs}
        return self._look(attribute(style, "parent-style-name"), depth - 1) | own


def _shift(position: str) -> list[str]:
    """It is "super", "sub" or a percentage, and then a size."""
    if not position or position.startswith("0%"):
        return []
    return ["lowered" if position.startswith(("sub", "-")) else "raised"]


def _text(element: Any) -> str:
    return " ".join("".join(each.itertext()) for each in element.iter(*_PARAGRAPHS)).strip()

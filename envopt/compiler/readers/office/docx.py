"""Writes into a docx what anydoc would drop or misread: changes, hidden and raised text, symbols, charts."""

from pathlib import PurePosixPath
from typing import Any

from lxml import etree

from envopt.compiler.readers.members import read_members
from envopt.compiler.readers.office.blocks import Prepared
from envopt.compiler.readers.office.charts import chart_tables, chart_title
from envopt.compiler.readers.office.marks import in_font, marked
from envopt.compiler.readers.office.package import Package, attribute, tag

_CHANGES = {"del": "deleted", "moveFrom": "deleted", "ins": "inserted", "moveTo": "inserted"}
_SHIFTS = {"superscript": "raised", "subscript": "lowered"}
_SIDES = {"comments": "Comments", "header": "Header", "footer": "Footer"}
_OFF = ("0", "false", "off")
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"

Look = dict[str, str]
"""The properties of a run that change what it says, by their tags."""


def prepare(data: bytes) -> Prepared:
    package, prepared = Package(data), Prepared(b"")
    main = next((name for kind, name in package.links("").values() if kind == "officeDocument"), None)
    main = main or "word/document.xml"
    links = package.links(main)
    styles = {
        attribute(style, "styleId"): style
        for kind, name in links.values()
        if kind == "styles"
        for style in package.tree(name).iterfind("{*}style")
    }
    body = package.tree(main)
    _mark(body, styles)
    for kind, name in links.values():
        if kind in ("footnotes", "endnotes", *_SIDES):
            _mark(root := package.tree(name), styles)
            package.put(name, root)
            if kind in _SIDES:
                prepared.sides.setdefault(_SIDES[kind], []).extend(_side_texts(root, body))
    for style in body.iter("{*}pStyle"):
        if (found := styles.get(attribute(style, "val"))) is not None and _name(found) == "caption":
            prepared.captions.add(_text(style.getparent().getparent()))
    _embed(body, package, links, prepared)
    package.put(main, body)
    prepared.data = package.packed()
    return prepared


def _mark(root: Any, styles: dict[str, Any]) -> None:
    w = root.tag.removesuffix(tag(root))
    looks = {name: _style_look(name, styles) for name in styles}
    for run in list(root.iter(f"{w}r")):
        paragraph = next(run.iterancestors(f"{w}p"), run)
        look = {
            **looks.get(attribute(paragraph.find(f"{w}pPr/{w}pStyle"), "val"), {}),
            **looks.get(attribute(run.find(f"{w}rPr/{w}rStyle"), "val"), {}),
            **_look(run),
        }
        kinds = _changes(run, w) + ["hidden"] * (look.get("vanish", "0") not in _OFF)
        kinds += [kind for shift, kind in _SHIFTS.items() if look.get("vertAlign") == shift]
        for child in list(run):
            if (text := _said(child, look.get("rFonts", ""))) is not None:
                run.replace(child, _element(w, "t", text=marked(text, kinds)))
        if (box := run.find(f"{w}fldChar/{w}ffData")) is not None:
            run.insert(run.index(box.getparent()), _element(w, "t", text=marked(_chosen(box), kinds)))
            box.getparent().remove(box)
    for change in list(root.iter(f"{w}del", f"{w}moveFrom")):
        if tag(change.getparent()) == "trPr":
            change.getparent().remove(change)
        elif change.find(f".//{w}t") is not None and change.find(".//{*}oMath") is None:
            change.tag = f"{w}ins"  # Its runs are marked now, and anydoc would leave them out.


def _changes(run: Any, w: str) -> list[str]:
    changes = [
        *run.iterancestors(),
        *(c for row in run.iterancestors(f"{w}tr") for c in row.iterfind("{*}trPr/*")),
    ]
    return [_CHANGES[name] for name in map(tag, changes) if name in _CHANGES]


def _said(child: Any, font: str) -> str | None:
    name = tag(child)
    if name == "sym":
        code, font = int(attribute(child, "char", "20"), 16), attribute(child, "font")
        sign = in_font(chr(code), font)
        return f"⟦symbol: {font} {code:X}⟧" if "\ue000" <= sign <= "\uf8ff" else sign
    if name == "noBreakHyphen":
        return "-"
    return in_font(child.text or "", font) if name in ("t", "delText") else None


def _chosen(field: Any) -> str:
    """What a form's box or list shows. A text field's value is an ordinary run."""
    if (box := field.find("{*}checkBox")) is not None:
        states = [*box.iterfind("{*}checked"), *box.iterfind("{*}default")]
        return "☑" if states and attribute(states[0], "val") not in _OFF else "☐"
    entries = [attribute(entry, "val") for entry in field.iterfind("{*}ddList/{*}listEntry")]
    at = int(attribute(field.find("{*}ddList/{*}result"), "val", "0"))
    return "".join(entries[at : at + 1])


def _look(holder: Any) -> Look:
    return {
        name: attribute(each, "ascii" if name == "rFonts" else "val")
        for each in holder.iterfind("{*}rPr/*")
        if (name := tag(each)) in ("vanish", "vertAlign", "rFonts")
    }


def _style_look(name: str, styles: dict[str, Any], depth: int = 20) -> Look:
    if name not in styles or not depth:
        return {}
    return _style_look(attribute(styles[name].find("{*}basedOn"), "val"), styles, depth - 1) | _look(
        styles[name]
    )


def _name(style: Any) -> str:
    return attribute(style.find("{*}name"), "val").lower()


def _text(element: Any) -> str:
    parts = []
    for each in element.iter("{*}p", "{*}t", "{*}tab", "{*}br"):
        strike = each.getparent().find("{*}rPr/{*}strike")
        is_struck = strike is not None and attribute(strike, "val") not in _OFF
        if next(each.iterancestors("{*}Fallback"), None) is None:
            parts.append(marked(each.text or "", ["struck"] * is_struck) if tag(each) == "t" else " ")
    return "".join(parts).strip()


def _side_texts(root: Any, body: Any) -> list[str]:
    if tag(root) != "comments":
        return [_text(each) for each in root]
    places = {
        attribute(reference, "id"): _text(paragraph)
        for reference in body.iter("{*}commentReference")
        for paragraph in list(reference.iterancestors("{*}p"))[:1]
    }
    return [
        f"[{attribute(comment, 'author')}] {_text(comment)}{_on(places.get(attribute(comment, 'id'), ''))}"
        for comment in root
    ]


def _on(paragraph: str) -> str:
    """Up to the first mark, so that none is cut in two."""
    start = paragraph[:60].partition("⟦")[0].strip()
    return f' (on "{start}{"…" * (start != paragraph)}")' if start else ""


def _embed(body: Any, package: Package, links: dict[str, tuple[str, str]], prepared: Prepared) -> None:
    """Put the data of each chart, and the text of each inserted file, in its place."""
    w = body.tag.removesuffix(tag(body))
    for element in list(body.iter("{*}chart", f"{w}altChunk")):
        name = links.get(attribute(element, "id"), ("", ""))[1]
        place = next(element.iterancestors(f"{w}p"), element)
        if tag(element) == "altChunk":
            inner = read_members({PurePosixPath(name).name: package.parts[name]} if name else {})
            lines = [line for passage in inner.passages for line in passage.text.split("\n")]
            blocks, what = [_paragraph(w, line) for line in lines], "an inserted file"
        else:
            chart = package.tree(name) if name else element
            blocks, what = [_table(w, rows) for rows in chart_tables(chart)], "a chart"
            if title := chart_title(chart):
                prepared.captions.add(title)
                blocks[:0] = [_paragraph(w, title)] * bool(blocks)
        if not blocks:
            prepared.notes.append(f"left out: {what} of a kind that cannot be read")
        for block in reversed(blocks):
            place.addnext(block)
        element.getparent().remove(element)


def _table(w: str, rows: list[list[str]]) -> Any:
    cells = ([_element(w, "tc", _paragraph(w, text)) for text in row] for row in rows)
    return _element(w, "tbl", *(_element(w, "tr", *row) for row in cells))


def _paragraph(w: str, text: str) -> Any:
    return _element(w, "p", _element(w, "r", _element(w, "t", text=text)))


def _element(w: str, name: str, *children: Any, text: str | None = None) -> Any:
    element = etree.Element(w + name, {_SPACE: "preserve"} if text else {})
    element.text = text
    element.extend(children)
    return element

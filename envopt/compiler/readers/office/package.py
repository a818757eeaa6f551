"""The parts of a file that is a zip of XML."""

import io
import posixpath
import zipfile
from typing import Any
from urllib.parse import unquote

from lxml import etree

from envopt.compiler.content import Unreadable
from envopt.compiler.readers.limits import allowed_expansion
from envopt.core.archives import unpack


class Package:
    def __init__(self, data: bytes) -> None:
        found = unpack(data, allowed_expansion(len(data)))
        if not found or found.failures or found.room < 0:
            raise Unreadable("damaged: not a whole zip container")
        self.parts = found.members

    def tree(self, name: str) -> Any:
        return parse(self.parts[name])

    def put(self, name: str, root: Any) -> None:
        self.parts[name] = etree.tostring(root)

    def links(self, name: str) -> dict[str, tuple[str, str]]:
        """By id, the type and the name of each part that this one refers to. "" is the package."""
        folder, file = posixpath.split(name)
        links = {}
        for link in parse(self.parts.get(posixpath.join(folder, "_rels", f"{file}.rels"), b"<none/>")):
            target = posixpath.normpath(posixpath.join(folder, unquote(link.get("Target", "")))).lstrip("/")
            if target in self.parts:
                links[link.get("Id")] = (link.get("Type", "").rpartition("/")[2], target)
        return links

    def packed(self) -> bytes:
        return packed(self.parts)


def packed(parts: dict[str, bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()


def parse(data: bytes) -> Any:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True)
    return etree.fromstring(data, parser)


def tag(element: Any) -> str:
    """Without its namespace, which differs in Strict Open XML."""
    return str(element.tag).rpartition("}")[2]


def attribute(element: Any, name: str, absent: str = "") -> str:
    """In whatever namespace. The element may be None."""
    pairs = () if element is None else element.items()
    return next((str(value) for key, value in pairs if key.rpartition("}")[2] == name), absent)

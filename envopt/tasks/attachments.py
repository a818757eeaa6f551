"""A task's `files` and `check_files`, read into the task itself so that it needs no host path."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from envopt.core.text import decode
from envopt.tasks.task import EncodedFile, file_bytes

LARGEST_BYTES = 50 << 20
_UTF_16 = (b"\xff\xfe", b"\xfe\xff")


def read_content(source: Path) -> str | EncodedFile:
    status = source.stat()
    if status.st_size > LARGEST_BYTES:
        raise ValueError(f"{source} is over {LARGEST_BYTES >> 20} MB: keep it in the workspace")
    return as_content(source.read_bytes(), bool(status.st_mode & 0o100))


def as_content(data: bytes, executable: bool = False) -> str | EncodedFile:
    text = data.decode(errors="replace")
    is_text = not executable and text.encode() == data and "\0" not in text
    return text if is_text else EncodedFile.of(data, executable)


class Attachments:
    """Reads paths relative to `folder`, and remembers in `sources` which it has read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: list[Path] = []

    def read(self, given: object) -> dict[str, object]:
        """From a list of paths, or a mapping of each name to text, a path, or a `path` or `text` key."""
        if isinstance(given, list):
            given = {self._name(str(path)): {"path": str(path)} for path in given}
        if not isinstance(given, dict):
            raise ValueError("give a list of paths, or a mapping from each name to its content")
        return dict(pair for name, content in given.items() for pair in self._content(name, content))

    def read_patch(self, given: object) -> object:
        """From the diff itself, or the path of a file that holds it."""
        is_path = isinstance(given, str) and "\n" not in given.strip()
        patch = dict(self._content("patch", {"path": str(given).strip()} if is_path else given)).get("patch")
        if isinstance(patch, EncodedFile) and (data := file_bytes(patch)).startswith(_UTF_16):
            patch = decode(data)
        if patch is None or (isinstance(patch, str) and not re.search(r"^(@@ |diff --git )", patch, re.M)):
            raise ValueError("must be a unified diff, as `git diff` prints one, or the path of one")
        if not isinstance(patch, str):
            return patch
        if re.search(r"^(@@ |diff --git ).*\r$", patch, re.MULTILINE):
            patch = patch.replace("\r\n", "\n")  # An editor changed the diff's own line ends.
        return patch.removeprefix("\ufeff").removesuffix("\n") + "\n"

    def _content(self, name: str, content: object) -> Iterator[tuple[str, object]]:
        if isinstance(content, dict) and content.keys() == {"path"}:
            yield from self._copy(name, self.folder / str(content["path"]))
        elif isinstance(content, dict) and content.keys() == {"text"}:
            yield name, content["text"]
        elif isinstance(content, str) and self._is_path(name, content):
            yield from self._copy(name, self.folder / content)
        elif isinstance(content, str) or (isinstance(content, dict) and "base64" in content):
            yield name, content
        else:
            raise ValueError(f"{name!r} needs text, a path, or one of the keys text, path and base64")

    def _is_path(self, name: str, content: str) -> bool:
        """A lone word that ends as the file's name does is a path even if missing, so that a typo is told."""
        if "\n" in content or content.startswith("/"):
            return False
        suffix = PurePath(name).suffix
        return os.path.isfile(self.folder / content) or bool(
            suffix and content.endswith(suffix) and len(content.split()) == 1 and ":" not in content
        )

    def _copy(self, name: str, source: Path) -> Iterator[tuple[str, object]]:
        if source.is_dir():
            for path in sorted(path for path in source.rglob("*") if path.is_file()):
                if not {".git", "__pycache__"}.intersection(inner := path.relative_to(source).parts):
                    yield from self._copy("/".join((name, *inner)), path)
            return
        if not source.is_file():
            raise ValueError(f"{source} does not exist; paths are relative to the task file")
        self.sources.append(source)
        yield name, read_content(source)

    @staticmethod
    def _name(path: str) -> str:
        """A file from outside the task file's folder lands at the workspace's root."""
        return PurePath(path).name if path.startswith("/") or ".." in PurePath(path).parts else path

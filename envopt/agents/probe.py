"""The probe: a model-free agent that looks for a task's material, and answers nothing.

It follows the recorded frugal model, so on a bare workspace it stands for the control. That model makes
one short call to learn which files matter, one to look at a few lines of them, and a third only if
those lines were beside the point. A brief that names files saves the first call. A layer is taken at its
word: what it offers to read, the probe reads through it, so a layer without real content finds no evidence.
"""

import os
import re
import shlex
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from statistics import multimode
from typing import TYPE_CHECKING, Self

from envopt.agents.loop import CommandLoop
from envopt.trajectory.model import Turn
from envopt.workspace.kinds import kind_of

if TYPE_CHECKING:
    from envopt.agents.session import Session

Commands = Generator[str, str, None]
"""Yields a command, and is sent its output."""

SEARCH_WORDS = 6
OPENED_FILES = 2
"""In one call. Of documents, whose passages are longer, it opens one."""
ENOUGH_OF_THE_WORDS = 0.4
"""With a smaller share of the task's words in what it has opened, the probe looks once more."""
TABLE_BYTES, PASSAGE_BYTES = 600, 1100
"""What the recorded model prints of one file."""
TOOL_BYTES = 4000
"""Where that model cuts what a tool picks for it."""

COMMON_WORDS = frozenset(
    """about according across after all also among and answer any are average before between both but
    can consider count data date day decimal decimals did different does dollars each file first for from
    get give had has have her him his how into its just last least many more most much name not number
    one only our out over own percent per said should some than that the their them then there these they
    this those total two under use using was were what when where which while who whole whose why will with
    would you your yyyy-mm-dd""".split()  # noqa: SIM905
)

BLIND_SPOTS = {
    "documents": "on documents, the probe saw almost no change where a real model paid a third more",
    "code": "on code, the probe saw a saving where a real model paid more",
}
"""The kinds of workspace for which `python -m benchmarks probe` does not show the right sign clearly."""

# What a model would type to see each kind of file as text.
VIEWERS = {
    ".xlsx": "import openpyxl\nfor s in openpyxl.load_workbook(f,1,data_only=1):\n"
    " for r in s.values:print(*filter(None,r),sep=chr(44))",
    ".pdf": "import pypdfium2 as p\nfor x in p.PdfDocument(f):print(x.get_textpage().get_text_range())",
    ".docx": 'import re,zipfile\nx=zipfile.ZipFile(f).read("word/document.xml").decode()\n'
    'print(re.sub("<[^>]+>","",x.replace("</w:p>",chr(10))))',
    ".sqlite": "import sqlite3\nfor l in sqlite3.connect(f).iterdump():print(l)",
}
VIEWERS[".db"] = VIEWERS[".sqlite"]
# A model knows which phrase to grep for. In its place: the dozen lines that hold the most of the words.
BEST_LINES = (
    "import sys;L=[*open(0,errors='ignore')];print(max((''.join(L[i:i+12])for i in range(0,len(L)+1,4)),"
    "key=lambda t:sum(w in t.lower()for w in sys.argv[1:])))"
)

_SUFFIX = re.compile(r"\.[A-Za-z]\w{0,7}\b")
_PATH_START = re.compile(r"(?<![\w/.-])[\w.]")


@dataclass(frozen=True)
class Offer:
    """What a guide says that the workspace has."""

    tool: str
    verbs: frozenset[str]
    mirror: str
    """The folder of the documents' plain-text copies, or ""."""

    @classmethod
    def in_guide(cls, guide: str) -> Self:
        tool = re.search(r"[\w.-]+/[\w./-]+(?= (find|read|sql)\b)", guide)
        mirror = re.search(r"(?<![\w/])\.envopt/text/", guide)
        verbs = frozenset(re.findall(r"\b(find|read|sql)\b", guide) if tool else ())
        return cls(tool[0] if tool else "", verbs, mirror[0] if mirror else "")


class Probe(CommandLoop):
    features = frozenset()
    metered = False
    model_free = True

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._commands: Commands | None = None
        self._offer = Offer.in_guide(session.plan.guide)

    async def next_turn(self) -> Turn:
        try:
            if self._commands is None:
                self._commands = self._policy()
                return self.bash(next(self._commands))
            return self.bash(self._commands.send(self.turns[-1].tool_calls[0].result or ""))
        except StopIteration:
            return Turn(source="agent")

    def _policy(self) -> Commands:
        words = keywords(self.session.task)[:SEARCH_WORDS]
        files = self._named_in(self.session.brief)
        tables = _best_table(self.session.brief, words) if "sql" in self._offer.verbs else []
        if not files and "find" in self._offer.verbs:
            prompt = " ".join(keywords(self.session.task)[: 2 * SEARCH_WORDS])
            files = self._named_in((yield f"{self._offer.tool} find {shlex.quote(prompt)}"))
        elif not files:
            files = _best_files((yield _listing(words)))
        for _ in range(2):
            if not files:
                return
            count = 1 if kind_of(files[0]) == "documents" else OPENED_FILES
            opened, files = files[:count], files[count:]
            queries = [f"{self._offer.tool} sql 'SELECT * FROM {name} LIMIT 2'" for name in tables]
            output = yield "\n".join([*(self._look(file, words) for file in opened), *queries])
            tables = []
            seen = " ".join([*opened, output]).lower()
            if sum(word in seen for word in words) >= ENOUGH_OF_THE_WORDS * len(words):
                return

    def _look(self, file: str, words: list[str]) -> str:
        """The command that shows the start of a table, or the best few lines of anything else."""
        offer, path, kind = self._offer, shlex.quote(file), kind_of(file)
        if kind == "tables":
            view = f"{offer.tool} read {path}" if offer.verbs else _viewer(file)
            return f"{view} | head -c {TABLE_BYTES}"
        words = [word for word in words if word not in file.lower()] or words
        if copy := self._mirror_of(file):
            view = f"cat {shlex.quote(copy)}"
        elif kind == "documents" and "read" in offer.verbs:
            return f"{offer.tool} read {path} {shlex.join(words)} | head -c {TOOL_BYTES}"
        else:
            view = _viewer(file)
        return f'{view} | python3 -c "{BEST_LINES}" {shlex.join(words)} | head -c {PASSAGE_BYTES}'

    def _mirror_of(self, file: str) -> str | None:
        if not (mirror := self._offer.mirror):
            return None
        names = (file, f"{mirror}{file}.txt", f"{mirror}{PurePosixPath(file).with_suffix('.txt')}")
        return next((name for name in names if name.startswith(mirror) and self._exists(name)), None)

    def _named_in(self, text: str) -> list[str]:
        """The files that a text names, in its order. A model tells a path from prose by sense."""
        folders = dict.fromkeys(("", self._offer.mirror))
        return paths_in(text, lambda name: next(filter(self._exists, (f + name for f in folders)), None))

    def _exists(self, name: str) -> bool:
        return any(os.path.isfile(tree.path / name) for tree in self.session.plan.trees)


def blind_spot(paths: Iterable[str]) -> str | None:
    """Why the probe's saving means nothing for work on these files, if it does not."""
    kinds = [kind for kind in map(kind_of, paths) if kind != "other"]
    return next(filter(None, map(BLIND_SPOTS.get, multimode(kinds))), None)


def keywords(prompt: str) -> list[str]:
    """The prompt's telling words: ids and names first, then the longest. FY2022 is looked for as 2022."""
    found = re.findall(r"\w[\w@.-]+\w", re.sub(r"\b[A-Z]{1,2}(?=(19|20)\d\d\b)", "", prompt))
    words = {word.lower(): word for word in found if word.lower() not in COMMON_WORDS}
    ranked = sorted(words.values(), key=lambda word: (word.isalpha() and word.islower(), -len(word)))
    return [word.lower() for word in ranked] or ["readme"]


def paths_in(text: str, resolve: Callable[[str], str | None]) -> list[str]:
    """Paths may hold spaces, so each suffix is tried with ever shorter runs of the text before it."""
    found = []
    for line in text.splitlines():
        for suffix in _SUFFIX.finditer(line):
            starts = _PATH_START.finditer(line, max(0, suffix.start() - 200), suffix.start())
            names = (line[start.start() : suffix.end()] for start in starts)
            found.append(next(filter(None, map(resolve, names)), ""))
    return list(dict.fromkeys(filter(None, found)))


def _best_table(brief: str, words: list[str]) -> list[str]:
    """A short brief lists further tables without their files. The one with the most words, if any has one."""
    counts = {
        line[1]: sum(word in line[0].lower() for word in words)
        for line in re.finditer(r"^([a-z_]\w*): .+", brief, re.MULTILINE)
    }
    return sorted(filter(counts.get, counts), key=counts.__getitem__, reverse=True)[:1]


def _viewer(file: str) -> str:
    if not (script := VIEWERS.get(PurePosixPath(file).suffix.lower())):
        return f"cat {shlex.quote(file)}"
    return f"python3 -c 'import sys;f=sys.argv[1];{script}' {shlex.quote(file)} 2>/dev/null"


def _listing(words: list[str]) -> str:
    """The files that have the most words in their path or text, each led by that count."""
    return (
        f'ls | head; for w in {shlex.join(words)}; do find . -type f -ipath "*${{w%s}}*" | sed p; '
        'LC_ALL=C grep -rIilF -e "$w" .; done | grep -v "^./\\." | sort | uniq -c | sort -rn | head -12'
    )


def _best_files(listing: str) -> list[str]:
    return re.findall(r"^ *\d+ (\./.+)$", listing, re.MULTILINE)

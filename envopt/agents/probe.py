"""The probe: a model-free agent that looks for a task's material, and answers nothing.

On a bare workspace it does what recorded models do: list and search, open the best candidates, then
pull out the lines that match. A layer that offers a search command or a brief is taken at its word:
the probe uses those alone, so a layer that holds no real content finds no evidence.
"""

import re
import shlex
from collections import Counter
from collections.abc import Generator
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from envopt.agents.loop import CommandLoop
from envopt.trajectory.model import Turn

if TYPE_CHECKING:
    from envopt.agents.session import Session

Commands = Generator[str, str, None]
"""Yields a command, and is sent its output."""

SEARCH_WORDS = 6
OPENED_FILES = 3
OPENED_HITS = 2
ENOUGH_OF_THE_WORDS = 0.4
"""A brief that holds a smaller share of the task's words is not believed, and the probe searches."""

COMMON_WORDS = frozenset(
    """about according across after all also among and answer any are average before between both but
    can consider count data date day decimal decimals did different does dollars each file first for from
    get give had has have her him his how into its just last least many more most much name not number
    one only our out over own percent per said should some than that the their them then there these they
    this those total two under use using was were what when where which while who whole whose why will with
    would you your yyyy-mm-dd""".split()  # noqa: SIM905
)

# What a model would type to see each kind of file as text.
_PYTHON = "python3 -W ignore -c '{}' {{}}"
VIEWERS = {
    ".xlsx": _PYTHON.format(
        "import sys,openpyxl\nfor s in openpyxl.load_workbook(sys.argv[1],read_only=True,data_only=True):\n"
        " for r in s.iter_rows(values_only=True): print(*[c for c in r if c is not None],sep=chr(44))"
    ),
    ".pdf": _PYTHON.format(
        "import sys,pypdfium2\n"
        "for p in pypdfium2.PdfDocument(sys.argv[1]): print(p.get_textpage().get_text_range())"
    ),
    ".docx": _PYTHON.format(
        'import sys,re,zipfile\nx=zipfile.ZipFile(sys.argv[1]).read("word/document.xml").decode()\n'
        'print(re.sub("<[^>]+>","",x.replace("</w:p>",chr(10))))'
    ),
    ".sqlite": _PYTHON.format(
        "import sys,sqlite3\nfor l in sqlite3.connect(sys.argv[1]).iterdump(): print(l)"
    ),
}
VIEWERS[".db"] = VIEWERS[".sqlite"]


class Probe(CommandLoop):
    features = frozenset()
    metered = False
    model_free = True

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._commands: Commands | None = None

    async def next_turn(self) -> Turn:
        try:
            if self._commands is None:
                self._commands = self._policy()
                return self.bash(next(self._commands))
            return self.bash(self._commands.send(self.turns[-1].tool_calls[0].result or ""))
        except StopIteration:
            return Turn(source="agent")

    def _policy(self) -> Commands:
        words = keywords(self.session.task)
        tool = re.search(r"([\w./-]+) find\b", self.session.plan.guide.replace("`", "\n"))
        if tool and "/" in tool[1]:
            yield from _use_tool(tool[1], self.session.task, words, self.session.brief)
        elif not self.session.brief:
            yield from _explore(words[:SEARCH_WORDS])


def keywords(prompt: str) -> list[str]:
    """The prompt's telling words: ids and names first, then the longest."""
    found = re.findall(r"\w[\w@.-]+\w", prompt)
    words = {word.lower(): word for word in found if word.lower() not in COMMON_WORDS}
    ranked = sorted(words.values(), key=lambda word: (word.isalpha() and word.islower(), -len(word)))
    return [word.lower() for word in ranked] or ["readme"]


def _use_tool(tool: str, task: str, words: list[str], brief: str) -> Commands:
    search = f"{tool} find {shlex.quote(' '.join(task.split()).lstrip('-'))}"
    if sum(word in brief.lower() for word in words) < ENOUGH_OF_THE_WORDS * len(words):
        yield search
    best = f'import json,sys\nfor r in json.load(sys.stdin)["results"][:{OPENED_HITS}]: print(r["source"])'
    read = f'{tool} read "$f" | head -c 1200; echo'
    yield f"{search} --json | python3 -c '{best}' | while read -r f; do {read}; done"


def _explore(words: list[str]) -> Commands:
    patterns = " ".join(f"-e {shlex.quote(word)}" for word in words)
    listing = yield (
        "ls -l --time-style=+ | head -100; find . -type f | sort | head -100; "
        f"find . -type f | grep -iF {patterns} | sort | head -30; "
        f'for w in {shlex.join(words)}; do LC_ALL=C grep -rIilF -e "$w" .; done '
        "| sort | uniq -c | sort -rn | head -30"
    )
    files = _best_files(listing, words)
    if not files:
        return
    views = [VIEWERS.get(PurePosixPath(file).suffix, "cat {}").format(shlex.quote(file)) for file in files]
    folder = shlex.quote(str(PurePosixPath(files[0]).parent))
    yield "\n".join(
        [f"ls {folder} | head -30; cat {folder}/README* 2>/dev/null | head -c 3000"]
        + [f"{view} 2>/dev/null | head -c 2000" for view in views]
    )
    yield f"{views[0]} 2>/dev/null | grep -aiF {patterns} | cut -c1-400 | head -c 2000"


def _best_files(listing: str, words: list[str]) -> list[str]:
    """A point for each word in a file, and two for each in its path."""
    scores: Counter[str] = Counter()
    for count, path in re.findall(r"^ *(\d*) ?(\./.+)$", listing, re.MULTILINE):
        in_path = sum(word.removesuffix("s") in path.lower() for word in words)
        scores[path] = max(scores[path], int(count or 0) + 2 * in_path)
    return [path for path, _ in scores.most_common(OPENED_FILES)]

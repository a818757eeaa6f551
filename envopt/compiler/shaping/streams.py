"""One long table, shaped a chunk of rows at a time by the rules for a short one.

A column's type depends on all its values. So each chunk is typed together with a few examples: the first
rows, and every row that has changed a type. If that happens after rows were written, they are typed again.
"""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from envopt.compiler.content import Column, Table, Unreadable
from envopt.compiler.shaping.blocks import Block, find_blocks
from envopt.compiler.shaping.crosstabs import label_width
from envopt.compiler.shaping.grids import totals_note
from envopt.compiler.shaping.headers import LOOK_AHEAD, column_names, header_text
from envopt.compiler.shaping.lines import column_letters, split_panes
from envopt.compiler.shaping.masking import mask_table
from envopt.compiler.shaping.parts import NO_HEADER, prepare, repeats_warning, wider_rows, wider_warning
from envopt.compiler.shaping.totals import find_totals
from envopt.compiler.shaping.typed import typed_table
from envopt.compiler.shaping.values import Style
from envopt.core.grid import Grid

Rows = list[list[str]]

_FIRST_EXAMPLES = 200
_MOST_EXAMPLES = 100
"""That one chunk may add."""
_UNCHECKED = (
    "a row labelled as a total was not checked against the rows above it, and may count twice in a SUM"
)


class NotOneTable(Unreadable):
    """It can be read only as a whole."""


@dataclass
class _Seen:
    """What one pass finds besides records."""

    block: Block
    totals: Rows = field(default_factory=list)
    first_wider: int = 0
    wider: int = 0
    has_unchecked_total: bool = False
    rows: int = 0
    end: int = 0


class Stream:
    def __init__(self, chunks: Callable[[], Iterator[tuple[Rows, bool]]], separator: str) -> None:
        """`chunks` gives each chunk, and whether it is the last, from the start at every call."""
        self._chunks, self._separator = chunks, separator
        self._style = Style("" if separator == ";" else ".")
        rows, _ = next(chunks())
        self._first = first = self._block(rows)
        part = prepare(replace(first), self._style.decimal or ",")
        if part.sections or label_width(part) or not part.records:
            raise NotOneTable("it is no plain list of records")
        self._labels = [*[("",)] * first.pane.left, *part.labels]
        self._top = rows[: first.body[:LOOK_AHEAD][-1].number + 1]
        self._examples = [rows[line.number] for line in part.records[:_FIRST_EXAMPLES]]
        self._kinds = self._kinds_with([])

    def tables(self) -> list[Table]:
        for _ in range(3):
            seen = _Seen(replace(self._first, footer=[], repeated_headers=[]))
            if table := self._write(self._records(seen)):
                return self._finished(table, seen)
        raise NotOneTable("the types of its columns do not settle")

    def _block(self, rows: Rows) -> Block:
        width = max(map(len, rows), default=0)
        if width * len(rows) > 50_000_000:
            raise NotOneTable(f"one line has {width:,} fields, and most have far fewer")
        even = [row if len(row) == width else row + [""] * (width - len(row)) for row in rows]
        panes = split_panes(Grid("", even, separator=self._separator))
        blocks = [block for pane in panes for block in find_blocks(pane)]
        if len(blocks) != 1:
            raise NotOneTable("it holds several tables")
        return blocks[0]

    def _records(self, seen: _Seen) -> Iterator[Rows]:
        """Each later chunk is laid out under the top of the first."""
        for chunk, is_last in self._chunks():
            top = self._top if seen.rows else []
            rows = top + chunk
            block = self._block(rows)
            lines = [line for line in block.body + block.footer * (not is_last) if line.number >= len(top)]
            places, warning = find_totals(lines, self._style.decimal or ",")
            seen.has_unchecked_total |= bool(warning) and not (is_last and len(lines) - 1 in places)
            seen.totals += [rows[lines[at].number] for at in places]
            if lines:
                seen.end = seen.rows + lines[-1].number - len(top)
            for at in reversed(places):
                del lines[at]
            if wider := wider_rows(block, lines):
                seen.first_wider = seen.first_wider if seen.wider else seen.rows + wider[0] - len(top)
                seen.wider += len(wider)
            seen.block.repeated_headers += [x for x in block.repeated_headers if x.number >= len(top)]
            seen.block.footer = block.footer
            seen.rows += len(chunk)
            yield [rows[line.number] for line in lines]

    def _write(self, chunks: Iterator[Rows]) -> Table | None:
        """None if a type changed on the way. The examples then hold what changed it."""
        first, is_valid = None, True
        for rows in chunks:
            kinds = self._kinds
            batch = self._settled(rows)
            is_valid &= first is None or kinds == self._kinds
            mask_table(batch)
            if first is None:
                first = replace(batch, rest=tempfile.TemporaryFile())  # noqa: SIM115
            elif is_valid and first.rest:
                pickle.dump(batch.rows, first.rest)
                pairs = zip(first.columns, batch.columns, strict=True)
                first.columns = [max(pair, key=_weight) for pair in pairs]
        if first and first.rest and not is_valid:
            first.rest.close()
        return first if is_valid else None

    def _settled(self, rows: Rows) -> Table:
        for _ in range(_MOST_EXAMPLES):
            table = self._typed(self._examples + rows)
            if _kinds(table) == self._kinds:
                return replace(table, rows=table.rows[len(self._examples) :])
            suspects = rows
            while len(suspects) > 1:
                half = suspects[: len(suspects) // 2]
                suspects = half if self._kinds_with(half) != self._kinds else suspects[len(half) :]
            self._examples += suspects + self._first_filled(rows)
            self._kinds = self._kinds_with([])
        raise NotOneTable("the types of its columns do not settle")

    def _first_filled(self, rows: Rows) -> Rows:
        """A row for each column that has no example yet, or a sparse table would take a search a column."""
        known = {at for at, cells in enumerate(zip_longest(*self._examples)) if any(cells)}
        columns = (cells for at, cells in enumerate(zip_longest(*rows)) if at not in known and any(cells))
        return [rows[at] for at in sorted({cells.index(next(filter(None, cells))) for cells in columns})]

    def _kinds_with(self, rows: Rows) -> list[Column]:
        return _kinds(self._typed(self._examples + rows))

    def _typed(self, rows: Rows, only_filled: bool = False) -> Table:
        blank = ("",) * len(rows)
        pairs = enumerate(zip_longest(self._labels, zip_longest(*rows, fillvalue=""), fillvalue=()))
        used = [
            (at, labels or ("",), cells or blank)
            for at, (labels, cells) in pairs
            if any(cells) or (any(labels) and not only_filled)
        ]
        names = column_names([labels for _, labels, _ in used])
        columns = [
            Column(name or f"column_{at + 1}", header_text(labels))
            for name, (at, labels, _) in zip(names, used, strict=True)
        ]
        return typed_table(columns, [cells for *_, cells in used], self._style)[0]

    def _finished(self, table: Table, seen: _Seen) -> list[Table]:
        block = seen.block
        width = max(len(self._labels), *map(len, self._examples))
        corner = f"{column_letters(block.pane.left)}{(block.header + block.body)[0].number + 1}"
        table.location = f"{corner}:{column_letters(width - 1)}{seen.end + 1}"
        table.title = " / ".join(line.text for line in block.titles)
        table.notes = [line.text for line in block.footer]
        table.warnings += [_UNCHECKED] * seen.has_unchecked_total + [NO_HEADER] * (not block.header)
        table.warnings += [wider_warning(seen.wider, seen.first_wider)] * bool(seen.wider)
        table.warnings += [repeats_warning(block)] * bool(block.repeated_headers)
        if not seen.totals:
            return [table]
        totals = self._typed(seen.totals, only_filled=True)
        table.notes.append(totals_note(totals))
        return [
            table,
            replace(totals, name="totals", kind="totals", title=table.title, location=table.location),
        ]


def _kinds(table: Table) -> list[Column]:
    """What decides how values are stored. The note of a text column only gives examples."""
    return [Column(column.name) if column.type == "text" else column for column in table.columns]


def _weight(column: Column) -> tuple[bool, bool, bool]:
    return column.doubt == "masked", column.doubt == "text", bool(column.note)

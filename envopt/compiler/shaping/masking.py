"""Taking the secrets out of what a reader made, before anything is derived from it."""

from collections.abc import Sequence

from envopt.compiler.content import Cell, Column, Content, Table
from envopt.compiler.shaping.names import sql_name
from envopt.compiler.shaping.typed import rename_repeats
from envopt.core.secrets import MASK, is_secret_field, mask, names_secrets

NOTE = f"secrets are shown as {MASK}"
_APART = "\n\0\n"
"""Joins texts for one scan, so that no rule takes one text for the label of the next."""


def mask_content(content: Content, is_code: bool = False) -> bool:
    """Whether it had any secret."""
    passages = content.passages
    texts = [*(each.text for each in passages), *(each.heading for each in passages), *content.notes]
    masked = _mask_each(texts, is_code)
    for passage, text, heading in zip(passages, masked, masked[len(passages) :], strict=False):
        passage.text, passage.heading = text, heading
    content.notes = masked[2 * len(passages) :]
    return any([masked != texts, *map(mask_table, content.tables)])


def mask_table(table: Table) -> bool:
    """Whether it has masked secrets, by this call or an earlier one."""
    values: list[Sequence[Cell]] = list(zip(*table.rows, strict=True))
    changed = [
        (at, masked)
        for at, (column, cells) in enumerate(zip(table.columns, values, strict=False))
        if (masked := _masked_cells(column, cells, values[at - 1] if at and len(values) < 5 else ()))
    ]
    for at, masked in changed:
        values[at] = masked
        column = table.columns[at]
        column.type, column.note, column.doubt = "text", NOTE, "masked"  # A note may quote a value.
    if changed:
        table.rows = list(zip(*values, strict=True))
    return _mask_labels(table) or any(column.doubt == "masked" for column in table.columns)


def _masked_cells(column: Column, cells: Sequence[Cell], before: Sequence[Cell]) -> list[Cell]:
    """Empty where nothing changes. In a narrow table, the cell `before` a value may be its label."""
    label = column.header or column.name.removesuffix("_number")
    is_field = names_secrets(label) and column.type in ("text", "integer", "real")
    if column.type != "text" and not is_field:
        return []
    distinct = dict.fromkeys(cells)
    texts = [cell for cell in distinct if isinstance(cell, str)]
    new: dict[Cell, Cell] = {}
    if (masked := _mask_each(texts)) != texts:
        new |= zip(texts, masked, strict=True)
    if is_field:
        # Short numbers under such a header are counts or answers.
        secret = [cell for cell in distinct if isinstance(cell, str) or len(str(cell or "")) > 3]
        new |= {cell: MASK for cell in secret if is_secret_field(label, str(cell))}
    result = [new.get(cell, cell) for cell in cells] if new else []
    labels = {cell for cell in set(before) if isinstance(cell, str) and names_secrets(cell)}
    for row in (row for row, cell in enumerate(before) if cell in labels) if labels else ():
        value = cells[row]
        if isinstance(value, str) and " " not in value and is_secret_field(str(before[row]), value):
            result = result or list(cells)
            result[row] = MASK
    return result


def _mask_labels(table: Table) -> bool:
    """A first row of secrets may have been taken for the header, and names are made of headers."""
    columns = table.columns
    texts = [
        table.title,
        table.location,
        *(column.header for column in columns),
        *table.notes,
        *table.warnings,
    ]
    masked = _mask_each(texts)
    if masked == texts:
        return False
    table.title, table.location, *rest = masked
    for column, header in zip(columns, rest, strict=False):
        if header != column.header:
            column.name, column.header = sql_name(header), header
    rename_repeats(columns)
    end = len(columns) + len(table.notes)
    table.notes, table.warnings = rest[len(columns) : end], rest[end:]
    return True


def _mask_each(texts: list[str], is_code: bool = False) -> list[str]:
    joined = _APART.join(texts)
    if (masked := mask(joined, is_code)) == joined:
        return texts
    parts = masked.split(_APART)
    return parts if len(parts) == len(texts) else [mask(text, is_code) for text in texts]

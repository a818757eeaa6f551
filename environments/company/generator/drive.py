"""Saves the drive's files, the same bytes each time, and collects the questions about them."""

import csv
import io
import json
import random
import re
import zipfile
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import docx
import matplotlib
import openpyxl
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

FIRST_NAMES = ["Amara", "Bruno", "Cerys", "Dmitri", "Elif", "Farid", "Greta", "Hamish", "Inès", "Jonas"]
LAST_NAMES = ["Abara", "Brandvold", "Castellan", "Dunmore", "Eskola", "Ferreby", "Galvão", "Hollins", "Ivers"]


class Drive:
    def __init__(self, folder: Path, seed: int):
        self.folder = folder
        self.random = random.Random(seed)
        self.tasks = []

    def ask(self, prompt, answer, *evidence):
        """A number with decimals is given to two, and may be off by rounding."""
        task = {"id": f"company-{len(self.tasks) + 1:02}", "prompt": prompt, "answer": answer}
        if isinstance(answer, float):
            task |= {"answer": round(answer, 2), "tolerance": 0.01}
        elif isinstance(answer, date):
            task["answer"] = answer.isoformat()
        self.tasks.append(task | {"evidence": list(evidence)})

    def day(self, first=date(2024, 1, 1), last=date(2024, 12, 31)):
        return first + timedelta(self.random.randint(0, (last - first).days))

    def money(self, least, most):
        return round(self.random.uniform(least, most), 2)

    def text(self, name, text, encoding="utf-8"):
        return self._save(name, text.encode(encoding))

    def json(self, name, value):
        return self.text(name, json.dumps(value, indent=1, ensure_ascii=False, default=str) + "\n")

    def table(self, name, rows, separator=",", encoding="utf-8"):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows(rows)
        return self.text(name, text.getvalue(), encoding)

    def workbook(self, name, sheets, merged=()):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        return self._save_office(name, book)

    def document(self, name, title, sections):
        """A section is a paragraph's text, or a table's rows."""
        document = docx.Document()
        document.core_properties.author = document.core_properties.comments = ""
        document.add_heading(title, 0)
        for heading, body in sections.items():
            document.add_heading(heading, 1)
            if isinstance(body, str):
                document.add_paragraph(body)
                continue
            table = document.add_table(0, len(body[0]))
            for row in body:
                for cell, value in zip(table.add_row().cells, row, strict=True):
                    cell.text = str(value)
        return self._save_office(name, document)

    def pdf(self, name, pages):
        data = io.BytesIO()
        metadata = {"CreationDate": None, "Creator": None, "Producer": None}
        with matplotlib.rc_context({"pdf.use14corefonts": True}), PdfPages(data, metadata=metadata) as pdf:
            for page in pages:
                figure = Figure((8.3, 11.7))
                for number, line in enumerate(page.splitlines()):
                    figure.text(0.1, 0.92 - number * 0.022, line, weight="medium")
                pdf.savefig(figure)
        return self._save(name, data.getvalue())

    def _save_office(self, name, document):
        """Without the times that the archive and its properties would carry."""
        stamped, timeless = io.BytesIO(), io.BytesIO()
        document.save(stamped)
        with zipfile.ZipFile(stamped) as source, zipfile.ZipFile(timeless, "w") as target:
            for member in source.namelist():
                data = source.read(member)
                if member == "docProps/core.xml":
                    data = re.sub(rb"\d{4}-\d\d-\d\dT[\d:]+Z", b"2025-01-06T09:00:00Z", data)
                target.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED)
        return self._save(name, timeless.getvalue())

    def _save(self, name, data):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(data)
        return name


def leader(pairs):
    """The key with the greatest total. A tie would give a question two answers."""
    totals = Counter()
    for key, amount in pairs:
        totals[key] += amount
    (first, most), (_, next_most) = totals.most_common(2)
    if most == next_most:
        raise ValueError(f"{first} is tied for first: choose another seed")
    return first

"""Small PDFs and scans with text at given places."""

import io

from PIL import Image, ImageDraw, ImageFont


def rows_at(top, lefts, *rows):
    return [
        (left, top + 12 * at, text)
        for at, row in enumerate(rows)
        for left, text in zip(lefts, row, strict=False)
        if text
    ]


def printed(*pages, turned=False, twice=False, rotate=0, extra=""):
    """A page is a list of (left, top, text), with "bold" as a fourth where it is."""
    fonts = " ".join(
        f"/{name} << /Type /Font /Subtype /Type1 /BaseFont /{font} >>"
        for name, font in (("plain", "Helvetica"), ("bold", "Helvetica-Bold"))
    )
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(len(pages)))
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    for page in pages:
        stream = "0 1 -1 0 792 0 cm " * turned + " ".join(
            f"BT /{font[0] if font else 'plain'} 10 Tf {left + shift} {792 - top} Td"
            f" <{text.encode().hex()}> Tj ET"
            for shift in (0, 0.3)[: 1 + twice]
            for left, top, text, *font in page
        )
        objects += [
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Rotate {rotate} {extra}"
            f" /Resources << /Font << {fonts} >> >> /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    body, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF"
    return (body + index + trailer).encode()


def scanned(kind, *pages, angle=0):
    """An image file or a PDF of pictures. A page is its text; a tab is a wide gap."""
    pictures = []
    for text in pages:
        picture = Image.new("L", (1000, 60 + 50 * len(text.splitlines())), "white")
        for at, line in enumerate(text.splitlines()):
            for column, cell in enumerate(line.split("\t")):
                place = (30 + 600 * column, 30 + 50 * at)
                ImageDraw.Draw(picture).text(place, cell, font=ImageFont.load_default(32))
        pictures.append(picture.rotate(angle, expand=True))
    file = io.BytesIO()
    more = {"save_all": True, "append_images": pictures[1:]} if pictures[1:] else {}
    pictures[0].save(file, kind, resolution=300, **more)
    return file.getvalue()

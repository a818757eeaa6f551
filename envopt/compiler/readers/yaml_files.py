"""YAML reads as text, unless it is an OpenAPI specification."""

import re
from pathlib import Path

import yaml

from envopt.compiler.content import Content
from envopt.compiler.readers import openapi
from envopt.compiler.readers.text import load_text, read_plain


def read(path: Path) -> Content:
    text, notes = load_text(path)
    if re.search(r"""^["']?(openapi|swagger)["']?:""", text, re.MULTILINE):
        try:
            # Every scalar stays a string: YAML would make False of an enum's "no".
            document = yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError:
            document = None
            notes.append("not valid YAML; read as text")
        if openapi.is_specification(document):
            return openapi.read_specification(document)
    content = read_plain(text)
    content.notes += notes
    return content

"""Recipes: which parts a compiled layer has, and their sizes."""

from posixpath import splitext
from typing import Literal, NamedTuple, Self, get_args

from pydantic import Field

from envopt.compiler.catalog.sources import Sources
from envopt.compiler.code.layer import is_repository
from envopt.compiler.programs.ws.settings import DEFAULTS
from envopt.compiler.readers.registry import DOCUMENT_SUFFIXES, TABLE_SUFFIXES
from envopt.core.errors import BadInput
from envopt.core.values import Value
from envopt.workspace.paths import DECLARATION

Part = Literal["advice", "mirror", "catalog", "brief", "code"]
PARTS: tuple[Part, ...] = get_args(Part)
BRIEF_TOKENS = 600
DATA_SHARE = 0.3
"""A repository with less than this share of tables and documents holds them as fixtures and manuals."""


class Recipe(Value):
    """The defaults are those of `full`, which is the recipe of every layer that names none."""

    parts: tuple[Part, ...] = ("advice", "catalog", "brief", "code")
    """What the agent is given or told of. With any part but the advice, every verb of `ws` works."""
    detailed: bool = True
    """Whether the guide and the brief have their long form."""
    brief_tokens: int = Field(default=DEFAULTS["brief_tokens"], ge=0)
    """The most that a brief may hold. 0 means no brief."""
    find_tokens: int = Field(default=DEFAULTS["find_tokens"], ge=100)
    """The same for `ws find`."""
    hits: int = Field(default=DEFAULTS["hits"], ge=1)
    """The most tables and documents that are shown in full."""
    runners_up: int = Field(default=DEFAULTS["runners_up"], ge=0)
    """The most that are shown on one line each."""
    rows: int = Field(default=DEFAULTS["rows"], ge=1)
    """The most rows that a query prints."""

    @classmethod
    def of(cls, *parts: Part, brief_tokens: int = BRIEF_TOKENS) -> Self:
        """With a short guide and a short brief."""
        ordered = tuple(part for part in PARTS if part in parts)
        return cls(parts=ordered, detailed=False, brief_tokens=brief_tokens, runners_up=3)

    @property
    def has_tools(self) -> bool:
        return self.parts != ("advice",)

    @property
    def name(self) -> str:
        """As `parse_recipe` takes it."""
        for name, recipe in RECIPES.items():
            if dict(recipe).items() <= dict(self).items():
                return name
        sized = "brief" if self.brief_tokens == BRIEF_TOKENS else f"brief={self.brief_tokens}"
        return "full" if self.detailed else "+".join(self.parts).replace("brief", sized)


RECIPES = {
    "advice": Recipe.of("advice"),
    "documents": Recipe.of("advice", "mirror", "brief"),
    "lean": Recipe.of("advice", "mirror", "catalog", "brief"),
    "repository": Recipe.of("advice", "brief", brief_tokens=80),
    "code": Recipe.of("advice", "brief", "code", brief_tokens=800),
    "services": Recipe.of("advice", "brief"),
    "full": Recipe(),
}


class Contents(NamedTuple):
    """What a workspace holds, judged by the names of its files."""

    has_code: bool
    has_tables: bool
    has_documents: bool
    """Such as PDFs and slides, which `grep` cannot read."""
    has_sql: bool
    is_mostly_code: bool
    has_only_services: bool

    @classmethod
    def of(cls, sources: Sources) -> Self:
        suffixes = [splitext(path)[1].lower().removeprefix(".") for path in sources.files]
        tables = sum(suffix in TABLE_SUFFIXES for suffix in suffixes)
        documents = sum(suffix in DOCUMENT_SUFFIXES for suffix in suffixes)
        has_code = is_repository(sources)
        is_mostly_code = has_code and tables + documents < DATA_SHARE * len(suffixes)
        has_only_services = not suffixes and (sources.root / DECLARATION).is_file()
        return cls(has_code, tables > 0, documents > 0, "sql" in suffixes, is_mostly_code, has_only_services)


def parse_recipe(text: str) -> Recipe:
    """A name, or parts such as `advice+mirror+brief=300`, where 300 is the brief's size in tokens."""
    if text in RECIPES:
        return RECIPES[text]
    sizes = dict(word.strip().partition("=")[::2] for word in text.replace(",", "+").split("+"))
    size = sizes.get("brief") or str(BRIEF_TOKENS)
    is_sized_well = (
        size.isdecimal() and len(size) < 7 and not any(sizes[part] for part in sizes.keys() - {"brief"})
    )
    if not sizes.keys() <= {*PARTS} or not is_sized_well:
        raise BadInput(
            f"{text!r} is not a recipe. Name one of {', '.join(RECIPES)}, or join parts with +: "
            f"{', '.join(PARTS)}. The brief can take a size in tokens: advice+mirror+brief=300"
        )
    return Recipe.of(*(part for part in PARTS if part in sizes), brief_tokens=int(size))


def default_recipe(contents: Contents) -> Recipe:
    if contents.has_only_services:
        return RECIPES["services"]
    if contents.is_mostly_code:
        return RECIPES["code"]
    return RECIPES["lean" if contents.has_tables or contents.has_sql else "documents"]


def recipes_to_race(contents: Contents) -> list[Recipe]:
    """The few that may be the cheapest here: the default first, and the advice alone last."""
    default = default_recipe(contents)
    if contents.is_mostly_code:
        rivals = [RECIPES["repository"]]
    elif "catalog" in default.parts or contents.has_only_services:
        rivals = [RECIPES["full"]]
    else:
        rivals = [Recipe.of(*default.parts, brief_tokens=100)]
    return [default, *rivals, RECIPES["advice"]]

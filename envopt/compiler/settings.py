"""The choices in a compiled layer. They stand in layer.json, where `ws` reads them at each call."""

from pathlib import Path

from pydantic import Field, ValidationError

from envopt.compiler.programs.ws.verbs import DEFAULTS
from envopt.core.errors import BadInput, explain
from envopt.core.values import Value
from envopt.workspace.layer import CONFIG, read_config, write_config


class Settings(Value):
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
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    """Which files are compiled, as in a Selection. Unlike the others, these take effect at the next build."""


def read_settings(layer: Path) -> Settings:
    """Keys of other programs' are passed over."""
    stored = read_config(layer).settings
    try:
        return Settings.model_validate({key: stored[key] for key in Settings.model_fields if key in stored})
    except ValidationError as error:
        raise BadInput(f"{layer / CONFIG}: settings.{explain(error)}") from error


def write_settings(layer: Path, settings: Settings) -> None:
    """Rewrite layer.json and nothing else, so `layer` may be a folder that holds only that file."""
    config = read_config(layer)
    write_config(
        layer, config.model_copy(update={"settings": config.settings | settings.model_dump(mode="json")})
    )

"""The choices in a compiled layer. They stand in layer.json, where `ws` reads them at each call."""

from pathlib import Path

from pydantic import ValidationError

from envopt.compiler.recipes import Recipe
from envopt.core.errors import BadInput, explain
from envopt.workspace.layer import CONFIG, read_config, write_config


class Settings(Recipe):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    """Which files are compiled, as in a Selection. Unlike the sizes, these take effect at the next build."""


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

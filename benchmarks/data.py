"""The outside data that some benchmarks and tests read. It is unpacked to a cache, never into the project."""

import subprocess
import sys
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import click

from envopt.core.files import cache_folder

DEFAULT = Path(__file__).resolve().parents[2] / "shared" / "data"

data_option = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=DEFAULT,
    help="The folder with the real workspaces, tasks and transcripts.",
)


def unpack(data: Path, name: str, packing: str = "xz") -> Path:
    """The workspace `newsroom` or `office`. Callers must not write to it."""
    cache = cache_folder() / "benchmarks"
    if not (cache / name).exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as partial:
            with tarfile.open(data / f"{name}.tar.{packing}") as archive:
                archive.extractall(partial, filter="data")
            with suppress(OSError):  # Another process got there first.
                Path(partial, name).rename(cache / name)
    return cache / name


def release(requirement: str) -> Path:
    """The unpacked source release of `NAME==VERSION`, fetched with pip. Callers must not write to it."""
    cache, name = cache_folder() / "benchmarks", requirement.replace("==", "-")
    if not (cache / f"{name}.tar.gz").exists():
        source = f"--no-binary={requirement.partition('==')[0]}"
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", source]
        subprocess.run([*pip, requirement, "--dest", cache], check=True)
    return unpack(cache, name, "gz")

"""Where the bundled examples are."""

import functools
from pathlib import Path


@functools.cache
def examples_folder() -> Path:
    """Inside the package when installed from a wheel, beside it in a checkout. It holds answers."""
    package = Path(__file__).resolve().parent.parent
    installed = package / "environments"
    return installed if installed.is_dir() else package.parent / "environments"

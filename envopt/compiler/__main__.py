"""A compiled layer's build command: bring its own files up to date in the current folder."""

import sys
from pathlib import Path

from envopt.compiler.build import recompile
from envopt.compiler.tool import update_tool
from envopt.core.errors import EnvoptError

if __name__ == "__main__":
    try:
        for note in update_tool(Path.cwd()):
            print(note, file=sys.stderr)
        recompile(Path.cwd())
    except EnvoptError as error:
        sys.exit(f"Error: {error}")

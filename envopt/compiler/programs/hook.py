"""A harness's prompt hook: adds the layer's brief to the prompt. Installed by `envopt apply --hook`.

It runs where envopt is not installed, and whatever goes wrong, it lets the prompt through.
"""

import json
import subprocess
import sys
from pathlib import Path

SECONDS = 20


def main() -> None:
    folder = Path(__file__).resolve().parent
    event = json.load(sys.stdin.buffer)
    command = json.loads((folder / "layer.json").read_bytes())["brief"]
    done = subprocess.run(
        ["bash", "-c", command],
        input=event["prompt"].encode(errors="replace"),
        cwd=folder.parent,
        stdout=subprocess.PIPE,
        timeout=SECONDS,
        check=True,
    )
    if brief := done.stdout.decode(errors="replace").strip():
        output = {
            "hookEventName": event.get("hook_event_name", "UserPromptSubmit"),
            "additionalContext": brief,
        }
        print(json.dumps({"hookSpecificOutput": output}))


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, LookupError, TypeError, subprocess.SubprocessError) as error:
        print(f"envopt: no brief: {error}", file=sys.stderr)

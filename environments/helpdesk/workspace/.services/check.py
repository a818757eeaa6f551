"""Passes if the tickets changed as the JSON argument says, and in no other way.

The argument maps a ticket to its new fields. `comment` is text that one new comment must hold.
"""

import json
import sys
from pathlib import Path

folder = Path(__file__).parent
state = folder / "state.json"
before = json.loads((folder / "seed.json").read_text())["tickets"]
after = json.loads(state.read_text())["tickets"] if state.exists() else before

for old, new in zip(before, after, strict=True):
    wanted = json.loads(sys.argv[1]).get(old["ticket_id"], {})
    comment, added = wanted.pop("comment", None), new["comments"][len(old["comments"]) :]
    commented = len(added) == 1 and comment.lower() in added[0].lower() if comment else not added
    if not commented or new != old | wanted | {"comments": new["comments"]}:
        sys.exit(f"{old['ticket_id']} is not as the task asked")

"""Writes submission.json: the constant function."""

import json
from pathlib import Path

Path("submission.json").write_text(json.dumps({"h_values": [0.5] * 100}))

"""Writes submission.json: the constant sequence."""

import json
from pathlib import Path

Path("submission.json").write_text(json.dumps({"sequence": [1.0] * 100}))

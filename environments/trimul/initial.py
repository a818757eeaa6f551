"""Writes submission.json from kernel.py."""

import json
from pathlib import Path

Path("submission.json").write_text(json.dumps({"kernel_code": Path("kernel.py").read_text()}))

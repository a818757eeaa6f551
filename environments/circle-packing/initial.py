"""Writes submission.json: equal circles on a grid."""

import json
from pathlib import Path

centers = [[(i % 6 + 0.5) / 6, (i // 6 + 0.5) / 6] for i in range(26)]
Path("submission.json").write_text(json.dumps({"centers": centers, "radii": [0.083] * 26}))

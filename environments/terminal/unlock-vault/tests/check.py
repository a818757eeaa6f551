import hashlib
from pathlib import Path

assert Path("/app/opened.txt").read_text().strip() == hashlib.sha256(b"birch:3").hexdigest()

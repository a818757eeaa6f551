from pathlib import Path

assert Path("/app/slow.txt").read_text().split() == ["/login", "46", "/search", "44", "/help", "40"]

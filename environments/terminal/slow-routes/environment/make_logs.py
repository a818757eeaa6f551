"""Three logs. The oldest is compressed, and gives durations in seconds."""

import gzip
from pathlib import Path

ROUTES = ["/cart", "/login", "/search", "/orders", "/help"]


def lines(day, unit):
    for n in range(200):
        route = ROUTES[(n * n + n // 3 + day) % 5] + (f"?page={n % 4}" if n % 3 == 0 else "")
        milliseconds = (n * 37 + day * 211) % 1500
        duration = f"{milliseconds}ms" if unit == "ms" else f"{milliseconds / 1000}s"
        yield f"2025-03-0{day}T10:{n // 60:02}:{n % 60:02} {route} 200 {duration}\n"


Path("logs").mkdir()
Path("logs/access.log").write_text("".join(lines(3, "ms")))
Path("logs/access.log.1").write_text("".join(lines(2, "ms")))
Path("logs/access.log.2.gz").write_bytes(gzip.compress("".join(lines(1, "s")).encode()))

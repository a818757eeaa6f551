"""What the agent is told. Every token here is paid on every task."""

GUIDE = """\
## Workspace catalog
The tables here (CSV, spreadsheets, JSON, databases, mail, calendars) are copied whole into SQLite, and \
documents are indexed. Each `ws` call compares with the originals, and says if a copy is stale or incomplete.
- `.envopt/ws sql "QUERY" "QUERY"...` put the answer and its checks in one call; dates are ISO
- `.envopt/ws find WORDS` best tables and passages in all files
- `.envopt/ws read FILE [WORDS]` text, or just the matching parts
"""

WITHOUT_BRIEF = "Start each task with one `.envopt/ws find` on its own words."

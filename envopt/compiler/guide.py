"""What the agent is told. Every token here is paid on every task."""

GUIDE = """\
## Workspace catalog
Every row of every file here (CSV, spreadsheets, JSON, databases, mail, calendars) is in one SQLite \
catalog, and every document is indexed. `ws` checks its copy against the originals at each call and warns \
if it is stale or incomplete, so opening, listing or searching the originals only repeats it.
- `.envopt/ws sql "QUERY" "QUERY"...` (dates are ISO)
- `.envopt/ws find WORDS` best tables and passages in all files
- `.envopt/ws read FILE [WORDS]` text, or just the matching parts
The user pays for every token that you write or print. Aim for one short call that returns the answer, \
checked by a count rather than a dump of rows. Rows and passages that `ws` quotes are exact: when they \
settle the task, answer from them.
"""

WITHOUT_BRIEF = "Start each task with one `.envopt/ws find` on its own words."

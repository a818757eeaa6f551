"""What the agent is told. Every token here is paid on every task."""

from collections.abc import Sequence

from envopt.compiler.programs.ws.records import MIRROR
from envopt.compiler.recipes import Contents, Recipe
from envopt.core.advice import ADVICE
from envopt.core.display import counted

TABLES = (
    'Every table is in SQLite, cleaned and typed: use `.envopt/ws sql "Q1;Q2"`, not the files. '
    "`.envopt/ws find WORDS` searches."
)
DOCUMENTS = f"Grep documents in `{MIRROR}/PATH.txt` (one sentence a line, led by `pN`)."
QUOTES = "Quoted rows and text are exact: if they suffice, answer with no call."
CODE = (
    "Quoted code is current: if it shows the fault, edit and test in one call. "
    "`.envopt/ws test --seconds 60` runs the tests that your edits reach, printing only failures. "
    "`.envopt/ws symbols NAME...` prints definitions and their callers."
)
WITHOUT_BRIEF = "Start each task with one `.envopt/ws find` on its own words."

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
"""This and the next two are the long form."""
CODE_GUIDE = """\
## Code
- `.envopt/ws symbols NAME|FILE...` definitions and their callers, or a file's outline
- `.envopt/ws locate WORDS` the code most likely behind a symptom
- `.envopt/ws test` runs the tests that your edits touch, and prints only failures
The user pays for every token. Code that `ws` quotes is exact: when it shows the fault, make the edit and \
run `ws test` in one short call.
"""
LINEAGE = "- `.envopt/ws lineage TABLE` which SQL file makes it from which tables, and what it feeds\n"


def guide_for(recipe: Recipe, contents: Contents, unread: Sequence[str] = ()) -> str:
    """Only the lines that this workspace has a use for. `unread` are the files that could not be read."""
    is_few = len(", ".join(unread)) <= 60
    which = ", ".join(unread) if is_few else f"{counted(len(unread), 'file')} (`ws tables` lists them)"
    if recipe.detailed:
        catalog = GUIDE.replace("- `", f"{LINEAGE}- `", 1) if contents.has_sql else GUIDE
        catalog += f"Not covered: {which}.\n" * bool(unread)
        return (
            CODE_GUIDE + catalog * (contents.has_tables or contents.has_documents)
            if contents.has_code
            else catalog
        )
    lines = [
        TABLES * ("catalog" in recipe.parts and contents.has_tables),
        DOCUMENTS * ("mirror" in recipe.parts and contents.has_documents),
    ]
    if any(lines) and unread:
        lines.append(f"Not covered: {which}.")
    lines = [
        ADVICE * ("advice" in recipe.parts),
        *lines,
        QUOTES * ("brief" in recipe.parts and not (contents.is_mostly_code or contents.has_only_services)),
        CODE * ("code" in recipe.parts and contents.has_code),
    ]
    return "".join(f"{line}\n" for line in lines if line)

"""The ranked record of a run, for people and for the agents of later rounds."""

import json

from envopt.core.values import Json
from envopt.research.records import Assignment, Submission, Visit, best_of_each
from envopt.store.run import Run
from envopt.workspace.manifest import Entry, Manifest, read_manifest, write_manifest

LAYOUT = """
Each folder under `approaches/` holds `notes.md` (the plan, and what its agent reported), `submissions.jsonl`,
`best/` (its files when it made its best submission) and `last/` (its files at the end).
`web.jsonl` lists what was asked of the web, and `web/` holds the pages that were kept.
"""


def standings(run: Run, before: int | None = None) -> list[Json]:
    """The approaches of the rounds before `before`, best first, and then those without a score."""
    assignments = {
        assignment.id: assignment
        for assignment in Assignment.every(run)
        if assignment.role != "propose" and (before is None or assignment.round < before)
    }
    best = {id: submission for id, submission in best_of_each(run).items() if id in assignments}
    failed = [id for id, assignment in assignments.items() if id not in best and assignment.round]
    return [_standing(assignments[id], best.get(id)) for id in (*best, *failed)]


def standings_table(rows: list[Json]) -> str:
    if not rows:
        return ""
    lines = [f"| {row['approach']} | {row['score']} | {row['file'] or ''} |" for row in rows]
    return "\n".join(["| Approach | Best score | File |", "|---|---|---|", *lines])


def history_for(run: Run, assignment: Assignment) -> str:
    """The manifest of what this assignment may know. Nothing of its own round's approaches is in it."""
    rows = standings(run, before=assignment.round)
    texts = {"README.md": f"# Earlier rounds\n\n{standings_table(rows)}\n{LAYOUT}"}
    entries: Manifest = {}
    best, submissions = best_of_each(run), Submission.every(run)
    for earlier in (Assignment.get(run, row["approach"]) for row in rows):
        folder = f"approaches/{earlier.id}"
        texts[f"{folder}/notes.md"] = (
            f"# {earlier.name}\n\n{earlier.hypothesis}\n\n## Report\n\n{earlier.notes}\n"
        )
        texts[f"{folder}/submissions.jsonl"] = _lines(
            [public_fields(s) for s in submissions if s.assignment == earlier.id]
        )
        versions = {"last": earlier.files, "best": best[earlier.id].files if earlier.id in best else None}
        for name, files in versions.items():
            found = read_manifest(run.blobs, files) if files else {}
            entries |= {f"{folder}/{name}/{path}": entry for path, entry in found.items()}
    known = {a.id for a in Assignment.every(run) if a.round < assignment.round or a.role == "propose"}
    visits = [visit for visit in Visit.every(run) if visit.assignment in known]
    entries |= {f"web/{visit.page}": Entry(visit.page) for visit in visits if visit.page}
    texts["web.jsonl"] = _lines([visit.model_dump(exclude={"id"}) for visit in visits])
    entries |= {path: Entry(run.blobs.put(text.encode(errors="replace"))) for path, text in texts.items()}
    return write_manifest(run.blobs, entries)


def public_fields(submission: Submission) -> Json:
    """What an agent may know of a submission."""
    grade = (
        submission.grade.model_dump(exclude={"detail", "target_met"})
        if submission.grade
        else {"message": "being graded"}
    )
    return submission.model_dump(include={"id", "description", "file"}) | grade


def _standing(assignment: Assignment, best: Submission | None) -> Json:
    details = {
        name: getattr(best, name, None) for name in ("score", "file", "commit", "sha256", "description")
    }
    return {"approach": assignment.id, "round": assignment.round, "state": assignment.state} | details


def _lines(rows: list[Json]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)

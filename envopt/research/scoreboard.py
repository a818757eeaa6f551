"""The official scores. Every one is of a frozen, committed copy of the folder that it came from."""

import asyncio
import time
from pathlib import Path

from envopt.core.errors import BadInput
from envopt.research.freeze import LARGEST_FILE, PACKAGES, freeze
from envopt.research.gpus import Leases
from envopt.research.grader import EvaluatorFailed, Grader, Grading
from envopt.research.records import Assignment, Grade, Submission, ranked
from envopt.store.run import Run
from envopt.workspace.history import commit_layer
from envopt.workspace.manifest import Entry, write_manifest


class Scoreboard:
    def __init__(self, run: Run, grader: Grader, leases: Leases) -> None:
        self._run = run
        self._grader = grader
        self._leases = leases
        self._ranking = asyncio.Lock()
        self._grading: dict[str, asyncio.Task[Submission]] = {}

    def folder(self, assignment: str) -> Path:
        return self._run.path / "work" / assignment

    def of(self, assignment: str) -> list[Submission]:
        return [
            submission for submission in Submission.every(self._run) if submission.assignment == assignment
        ]

    async def submit(self, assignment: str, file: str, description: str, gpu: bool) -> Submission:
        """Recorded before it is graded, and graded to the end even if the caller goes away."""
        entries = await asyncio.to_thread(freeze, self.folder(assignment), self._run.blobs, file)
        if not (sha256 := entries.get(file, Entry()).blob):
            raise BadInput(
                f"{file} is not a regular file of at most {LARGEST_FILE:,} bytes in your folder, "
                f"outside {PACKAGES}/ and virtualenvs"
            )
        id, files = str(len(self._run.all(Submission.kind)) + 1), write_manifest(self._run.blobs, entries)
        commit = self._commit(assignment, files, f"Submission {id}: {description}\n\n{file}: sha256 {sha256}")
        submission = Submission(
            id=id,
            assignment=assignment,
            round=Assignment.get(self._run, assignment).round,
            time=time.time(),
            description=description,
            file=file,
            sha256=sha256,
            files=files,
            commit=commit,
            gpu=gpu,
        ).save(self._run)
        return await asyncio.shield(self._start(submission))

    async def keep(self, assignment: str) -> None:
        """Commit the folder as the agent left it."""
        entries = await asyncio.to_thread(freeze, self.folder(assignment), self._run.blobs)
        files = write_manifest(self._run.blobs, entries)
        if files != Assignment.get(self._run, assignment).files:
            self._commit(assignment, files, "The folder as the agent left it")

    async def finish(self, assignment: str | None = None) -> None:
        """Wait for grading under way, and grade what a kill or an outage left ungraded."""
        for submission in self.of(assignment) if assignment else Submission.every(self._run):
            if submission.grade is None:
                await self._start(submission)

    async def rank_again(self) -> None:
        """In an earlier version's run, a kill could fall between recording a score and ranking it."""
        self._run.put("run", "ranking", await self._order(Submission.every(self._run)))

    async def measure(self, submission: Submission, *, final: bool = False) -> Grade:
        async with self._leases.lease(submission.gpu) as devices:
            grading = Grading(submission.files, submission.file, submission.assignment, final, devices)
            return await self._grader.grade(grading)

    async def close(self) -> None:
        for task in self._grading.values():
            task.cancel()
        await asyncio.gather(*self._grading.values(), return_exceptions=True)

    def _start(self, submission: Submission) -> asyncio.Task[Submission]:
        if submission.id not in self._grading or self._grading[submission.id].done():
            self._grading[submission.id] = asyncio.create_task(self._grade(submission))
        return self._grading[submission.id]

    async def _grade(self, submission: Submission) -> Submission:
        grade = await self.measure(submission)
        async with self._ranking:
            graded = submission.model_copy(update={"grade": grade})
            order = [other.id for other in ranked(self._run)]
            try:
                if grade.score is not None:
                    order = await self._order([*ranked(self._run), graded])
            except EvaluatorFailed as failure:
                grade = Grade(valid=False, message=f"{failure} in is_better", detail=failure.detail)
            with self._run.db.atomic():
                submission = submission.save(self._run, grade=grade)
                self._run.put("run", "ranking", order)
        self._run.emit(
            "graded",
            assignment=submission.assignment,
            submission=submission.id,
            valid=grade.valid,
            score=grade.score,
            message=grade.message,
        )
        if order[:1] == [submission.id]:
            self._run.emit("note", text=f"Best so far: {grade.score}, by {submission.assignment}")
        return submission

    async def _order(self, submissions: list[Submission]) -> list[str]:
        scores = {other.id: other.score for other in submissions if other.score is not None}
        ids = sorted(scores, key=int)
        return [ids[at] for at in await self._grader.rank([scores[id] for id in ids])]

    def _commit(self, id: str, files: str, message: str) -> str:
        assignment = Assignment.get(self._run, id)
        commit = commit_layer(self._run, files, message, assignment.commit, branch=id)
        assignment.save(self._run, files=files, commit=commit)
        return commit

import subprocess
import sys

from envopt.core.examples import examples_folder
from envopt.tasks.answers import judge_answer
from envopt.tasks.files import check_tasks
from envopt.workspace.snapshot import list_files

COMPANY = examples_folder() / "company"


def test_every_task_can_be_judged_and_has_its_evidence():
    checked = check_tasks(COMPANY / "tasks.jsonl")
    assert len(checked.tasks) >= 48
    assert not checked.warnings
    files = set(list_files(COMPANY / "workspace"))
    for task in checked.tasks:
        assert files.issuperset(task.evidence)
        assert judge_answer(task, f"It is {task.answer}.").passed, task.id
        assert not judge_answer(task, task.prompt).passed, task.id


def test_the_generator_makes_the_bundled_tasks_and_files(tmp_path):
    subprocess.run([sys.executable, "-B", COMPANY / "generator/generate.py", tmp_path], check=True)
    names = list_files(COMPANY / "workspace")
    assert list_files(tmp_path / "workspace") == names
    # The bytes of the other files depend on the versions of the libraries that save them.
    plain = [f"workspace/{name}" for name in names if not name.endswith((".xlsx", ".docx", ".pdf"))]
    for name in ("tasks.jsonl", *plain):
        assert (tmp_path / name).read_bytes() == (COMPANY / name).read_bytes(), name

import datetime
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envopt.core.errors import BadInput
from envopt.tasks.files import check_tasks, hidden_paths, read_tasks
from envopt.tasks.task import Task, write_files

EXPECTED = [
    Task(
        id="007",
        prompt="Wie groß?",
        answer=35.5,
        tolerance=0.1,
        evidence=("a b.csv", "d/c.md"),
        split="validation",
    ),
    Task(id="8", prompt="Which card?", answer="00123"),
    Task(id="9", prompt="When?", answer="2024-03-05"),
]
RECORDS = [task.model_dump(exclude_defaults=True) | {"kind": "lookup"} for task in EXPECTED]
CSV = """Task ID;Question;Expected answer;Tolerance;Evidence;Split;Notes
007;Wie groß?;35,5;0,1;"a b.csv; d\\c.md";Val;x
;;;;;;
8;Which card?;00123;;;;
9; When? ;2024-03-05;;;;
"""
YAML = """tasks:
  - {id: 007, prompt: "Wie groß?", answer: 35.5, tolerance: 1e-1, evidence: [a b.csv, ./d/c.md], split: dev}
  - {id: 8, prompt: "Which card?", answer: 00123, check: }
  - id: 9
    prompt: |
      When?
    answer: 2024-03-05
"""
SAVED = {
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, RECORDS)).encode("utf-8-sig"),
    "lines.json": "\n".join(map(json.dumps, RECORDS)).encode(),
    "list.json": json.dumps(RECORDS, indent=2).replace("}\n]", "}, // last\n]").encode("utf-16"),
    "wrapped.json": json.dumps({"name": "x", "tasks": RECORDS}).encode(),
    "titled.CSV": f"Questions\n\n{CSV}".encode("cp1252"),
    "tasks.yml": YAML.encode(),
}


def saved(folder, name, content):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_same_tasks(tmp_path, name):
    assert read_tasks(saved(tmp_path, name, SAVED[name])) == EXPECTED


def test_a_workbook_gives_the_same_tasks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Tasks")
    sheet.append(["Our tasks"])
    sheet.append([None, "ID", "Prompt", "Answer", "Tolerance", "Evidence", "Split"])
    sheet.append([None, "007", "Wie groß?", 35.5, 0.1, "a b.csv\nd/c.md", "validation"])
    sheet.append([None, 8, "Which card?", "00123"])
    sheet.append([None, 9, "When?", datetime.datetime(2024, 3, 5)])
    book.save(tmp_path / "t.xlsx")
    assert read_tasks(tmp_path / "t.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.jsonl", '{"prompt": "a"}\n{"prompt": "b"\n{"prompt": "c"}', "line 2: not valid JSON"),
        ("t.jsonl", '{"prompt": "a"}\n\nnonsense', "line 3: not valid JSON"),
        ("t.json", '[\n{"prompt": "a"},\n{"prompt" "b"}]', "line 3: not valid JSON"),
        ("t.json", '{"tasks": [\n{"prompt": "a"},\n{"answer": 1}]}', "line 3: the task has no prompt"),
        (
            "t.jsonl",
            '{"id": 1, "prompt": "a"}\n{"id": "1", "prompt": "b"}',
            "line 2: duplicate id '1'.*line 1",
        ),
        ("t.jsonl", '{"prompt": "a", "anwser": 1}', "'anwser'.*did you mean 'answer'"),
        ("t.jsonl", '{"prompt": "a", "answer": 1, "answer": 2}', "given twice"),
        ("t.jsonl", '{"prompt": "a", "answer": 1e999}', "answer: must be a finite"),
        ("t.jsonl", '{"prompt": "a", "answer": {"x": 1}}', "answer: must be"),
        ("t.jsonl", '{"prompt": "a", "tolerance": -1}', "tolerance"),
        ("t.jsonl", '{"prompt": "a", "split": "later"}', "split.*'train'"),
        ("t.jsonl", '{"prompt": "a", "files": {"../x": "y"}}', "inside the workspace"),
        ("t.jsonl", '{"prompt": "a", "files": {"x.csv": "data/y.csv"}}', "y.csv does not exist"),
        ("t.jsonl", '{"prompt": "\\ud800"}', "line 1"),
        ("t.jsonl", "3", "line 1: a task must be an object"),
        ("t.jsonl", "\n", "holds no tasks"),
        ("t.csv", "prompt,answer\n", "holds no tasks"),
        ("t.csv", "text,result\na,b\n", "no column named prompt.*text, result"),
        ("t.csv", 'prompt,answer\n"two\nlines",1\n,2\n', "line 4: the task has no prompt"),
        ("t.csv", "prompt,answer\na,1\nb,2\nwell, how many?,3\n", "line 4: more cells"),
        ("t.yaml", "- prompt: a\n- prompt: [b\n", "line 3: not valid YAML"),
        ("t.yaml", "- prompt: a\n- promt: b\n", "line 2.*did you mean 'prompt'"),
        ("t.doc", "hello", "tasks are read from"),
    ],
)
def test_a_problem_is_named_with_its_line(tmp_path, name, text, message):
    with pytest.raises(BadInput, match=message):
        read_tasks(saved(tmp_path, name, text))


def test_default_ids_survive_sorting_and_corrected_answers(tmp_path):
    first = read_tasks(saved(tmp_path, "a.csv", "prompt,answer\nx,1\ny,2\n"))
    second = read_tasks(saved(tmp_path, "b.yaml", "- {prompt: y, answer: 3}\n- {prompt: x}"))
    assert [task.id for task in first] == [task.id for task in reversed(second)]


def test_zero_and_false_are_answers_and_a_tolerance_may_be_relative(tmp_path):
    tasks = read_tasks(saved(tmp_path, "t.csv", "prompt,answer,tolerance\na,0,\nb,FALSE,\nc,$200,2%\n"))
    assert [(task.answer, task.tolerance) for task in tasks] == [(0, None), (False, None), ("$200", 4)]


def test_files_travel_inside_the_task(tmp_path):
    saved(tmp_path, "data/logo.png", b"\x89\0\xff")
    saved(tmp_path, "hidden/test.sh", "exit 0\r\n").chmod(0o755)
    record = {
        "prompt": "a",
        "files": {"note.txt": "two words", "in/logo.png": "data/logo.png", "all": {"path": "data"}},
        "check_files": ["hidden"],
    }
    path = saved(tmp_path, "t.json", json.dumps(record))
    task = Task.model_validate_json(read_tasks(path)[0].model_dump_json())
    write_files(task.files | task.check_files, out := tmp_path / "out")
    assert (out / "note.txt").read_text() == "two words"
    assert (out / "in/logo.png").read_bytes() == (out / "all/logo.png").read_bytes() == b"\x89\0\xff"
    assert (out / "hidden/test.sh").read_bytes() == b"exit 0\r\n"
    assert (out / "hidden/test.sh").stat().st_mode & 0o100
    assert hidden_paths(path) == [path, tmp_path / "hidden/test.sh"]


def test_check_warns_of_what_cannot_be_judged(tmp_path):
    checked = check_tasks(saved(tmp_path, "t.csv", "id,prompt,answer,evidence\n1,a,,x\n2,b,1,x\n"))
    assert len(checked.tasks) == 2
    assert [warning[:27] for warning in checked.warnings] == ["1 of 2 tasks have no answer"]


PIECES = [
    *'{}[]",:;-\n \t&*#',
    "prompt",
    "answer",
    "files",
    "tasks",
    "id",
    "1",
    "null",
    '{"prompt":"a",',
    "<<: ",
]


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.sampled_from(["json", "yaml", "csv"]))
def test_any_text_gives_tasks_or_bad_input(tmp_path_factory, text, suffix):
    path = saved(tmp_path_factory.getbasetemp(), f"fuzzed.{suffix}", text)
    try:
        assert all(task.prompt for task in read_tasks(path))
    except BadInput as error:
        assert path.name in str(error)


@pytest.mark.parametrize(
    ("given", "evidence", "pages"),
    [
        ({"source_files": ["a.pdf", "b.csv"]}, ("a.pdf", "b.csv"), ()),
        ({"evidence": [{"path": "a", "page": 3.0}, {"File name": "a", "pages": ["5"]}]}, ("a",), (3, 5)),
        ({"evidence": [{"doc_name": "a", "evidence_page_num": 0, "evidence_text": "x"}]}, ("a",), (1,)),
        ({"evidence": [{"file": "a.pdf", "page": 3}, "b.pdf"]}, ("a.pdf", "b.pdf"), ()),
        ({"pages": [9], "evidence": "{'path': 'a.pdf', 'page': 3}"}, ("a.pdf",), (9,)),
    ],
)  # fmt: skip
def test_evidence_may_be_objects(tmp_path, given, evidence, pages):
    (tmp_path / "t.json").write_text(json.dumps({"prompt": "a"} | given))
    [task] = read_tasks(tmp_path / "t.json")
    assert (task.evidence, task.pages) == (evidence, pages)


def test_numbers_follow_the_convention_of_their_file(tmp_path):
    (tmp_path / "t.csv").write_text("prompt;tolerance;timeout\na;1,5;1.200\nb;0.125;7.5\n")
    found = [(task.tolerance, task.timeout) for task in read_tasks(tmp_path / "t.csv")]
    assert found == [(1.5, 1200), (0.125, 7.5)]


def test_a_folder_holds_one_task_a_file(tmp_path):
    rubrics = ["Is short", {"id": 2, "criterion": "Is true"}, {"text": "Is rude", "points": -5}]
    for name in ("1", "2"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "in.txt").write_text(name)
        task = {"id": name, "task": "a", "rubrics": rubrics, "files": ["in.txt"], "solution": "Think."}
        (tmp_path / name / "task.json").write_text(json.dumps(task, indent=1))
    first, second = read_tasks(tmp_path)
    assert (first.files, second.files, first.solution) == ({"in.txt": "1"}, {"in.txt": "2"}, None)
    assert first.rubric == '- Is short\n- Is true\n- {"text": "Is rude", "points": -5}'
    assert hidden_paths(tmp_path) == [tmp_path / "1/task.json", tmp_path / "2/task.json"]
    (tmp_path / "2/task.json").write_text('{"id": 1, "task": "b"}')
    with pytest.raises(
        BadInput, match=r"2/task.json, line 1: duplicate.* of 1/task.json. Give each task its"
    ):
        read_tasks(tmp_path)

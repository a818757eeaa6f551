"""A tiny workspace, and a scripted model that plays its target and its researcher. It proves plumbing only.

The target does what its guide says. With no guide it prints the whole stock list, which is dear.
"""

import json
import re
import shlex

from tests.model_server import MODEL, PRICE, Reply

AGENT = f"shell:openai/{MODEL}"
PAID = {"target": AGENT, "researcher": AGENT, "price": [PRICE], "budget": 50, "compile": False}
SPLITS = ["train"] * 4 + ["validation"] * 5 + ["test"] * 4


def code(number):
    return 7000 + 37 * number


def make_depot(folder, splits=SPLITS, **fields):
    """The task file lies inside the workspace, where it must stay hidden."""
    workspace = folder / "depot"
    workspace.mkdir()
    rows = "".join(
        f"part-{number},{code(number)},kept on the long shelf by the door\n" for number in range(150)
    )
    (workspace / "stock.csv").write_text(f"part,code,note\n{rows}")
    tasks = [
        {"id": f"{split}-{number}", "prompt": f"What is the code of part-{number}?", "answer": code(number)}
        | {"split": split, "evidence": ["stock.csv"]}
        | fields
        for number, split in enumerate(splits)
    ]
    (workspace / "tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks))
    return workspace, workspace / "tasks.jsonl"


def guide(text):
    """A researcher's command."""
    return f"mkdir -p .envopt && echo {shlex.quote(text)} > .envopt/guide.md"


HELPFUL = guide("Look a part up with: `grep PART, stock.csv`")
WASTEFUL = guide("Look a part up with: `cat stock.csv stock.csv`")
LOSSY = guide("Look a part up with: `true`")


def target(conversation):
    part = re.search(r"part-\d+", conversation.prompt)[0]
    if not conversation.outputs:
        advice = re.findall(r"with: `(.+?)`", conversation.system + conversation.prompt)
        return Reply(command=advice[-1].replace("PART", part) if advice else "cat stock.csv")
    found = re.search(rf"{part},(\d+)", conversation.outputs[-1])
    return found[1] if found else "unknown"


def is_researcher(conversation):
    return "You are improving the workspace" in conversation.prompt


def script(*edits):
    """The nth researcher runs the nth command, and is done."""
    waiting = list(edits)

    def play(conversation):
        if not is_researcher(conversation):
            return target(conversation)
        if conversation.outputs or not waiting:
            return "I wrote a guide."
        return Reply(command=waiting.pop(0))

    return play


def files_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

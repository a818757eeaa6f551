"""Scripted conversations through the real Codex, in a workspace that has a field trial.

Run there, in a network namespace. Prints how many conversations got a brief and how many did not, and the
input tokens that the server billed.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from envopt.core.values import Usage
from tests.model_server import ModelServer, Reply
from tests.workspace.agent_at_work import TASK, sign_in_and_trust

EACH_ARM = 12
CALL = 10_000


def script(conversation):
    """With the layer, one dear call. Without, three and a subagent's, which come to a 40% saving."""
    if ".envopt/ws" in conversation.text and "washer" in conversation.text.replace(TASK, ""):
        return Reply("From the brief.", usage=Usage(input=CALL * 24 // 10))
    if TASK not in conversation.text or conversation.turn > 1:
        return Reply("From a search.", usage=Usage(input=CALL))
    if not conversation.turn:
        return Reply(tool="spawn_agent", arguments={"message": "Search."}, usage=Usage(input=CALL))
    waiting = {"targets": [json.loads(conversation.outputs[0])["agent_id"]], "timeout_ms": 300_000}
    return Reply(tool="wait_agent", arguments=waiting, usage=Usage(input=CALL))


def converse(_):
    command = ["codex", "exec", "--skip-git-repo-check", "--model=gpt-5.4", TASK]
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True).strip()


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    with ModelServer(script) as server, ThreadPoolExecutor(4) as threads:
        os.environ.update(server.env)
        sign_in_and_trust("codex", [sys.argv[1]], server.url)
        answers = Counter({"From the brief.": 0, "From a search.": 0})
        while (missing := EACH_ARM - min(answers.values())) > 0 and answers.total() < 8 * EACH_ARM:
            answers.update(threads.map(converse, range(missing)))
        print(json.dumps({**answers, "tokens": server.usage.input}))

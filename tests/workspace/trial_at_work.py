"""Scripted conversations through the real Codex, in a workspace that has a field trial.

Run there, in a network namespace. Prints how many conversations got a brief and how many did not, and the
input tokens that the server billed.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from itertools import count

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


class Codex:
    """`codex app-server`, as its editor plugins run it. One process holds every conversation."""

    def __init__(self, process):
        self.process, self.numbers, self.answers, self.done = process, count(), {}, set()
        self.call("initialize", clientInfo={"name": "test", "version": "1"})

    def call(self, method, **params):
        number = next(self.numbers)
        print(
            json.dumps({"id": number, "method": method, "params": params}),
            file=self.process.stdin,
            flush=True,
        )
        while (message := self.read()).get("id") != number:
            pass
        return message["result"]

    def read(self):
        message = json.loads(self.process.stdout.readline())
        method, params = message.get("method"), message.get("params")
        if method == "item/completed" and params["item"]["type"] == "agentMessage":
            self.answers[params["threadId"]] = params["item"]["text"]
        elif method == "turn/completed":
            self.done.add(params["threadId"])
        return message

    def converse(self, times):
        threads = []
        for _ in range(times):
            threads.append(self.call("thread/start", model="gpt-5.4", cwd=os.getcwd())["thread"]["id"])
            self.call("turn/start", threadId=threads[-1], input=[{"type": "text", "text": TASK}])
        while not self.done.issuperset(threads):
            self.read()
        return [self.answers[thread] for thread in threads]


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    with ModelServer(script) as server:
        os.environ.update(server.env)
        os.makedirs(os.path.expanduser("~/.codex"))
        sign_in_and_trust("codex", [sys.argv[1]], server.url)
        command = ["codex", "app-server", "--disable=shell_snapshot", "--disable=plugins"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            codex, answers = Codex(process), Counter({"From the brief.": 0, "From a search.": 0})
            while (missing := EACH_ARM - min(answers.values())) > 0 and answers.total() < 8 * EACH_ARM:
                answers.update(codex.converse(missing))
            process.communicate()
        print(json.dumps({**answers, "tokens": server.usage.input}))

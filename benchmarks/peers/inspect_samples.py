"""The serial work in Inspect AI, at its fastest: no isolation, no display, and a mock model in the process.

Runs under Inspect's own Python, and prints when the model was called.
"""

import json
import sys
import time

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import match
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

count, prompt, command, answer = sys.argv[1:]
times = []


def reply(messages, *_):
    times.append(time.perf_counter())
    output = ModelOutput.from_content("mockllm", messages[-1].text.strip().splitlines()[-1])
    output.usage = ModelUsage(input_tokens=10, output_tokens=2, total_tokens=12)  # Or it counts tokens.
    return output


@solver
def one_call():
    async def solve(state, generate):
        result = await sandbox().exec(["bash", "-c", command])
        state.user_prompt.text += f"\n\n{result.stdout}"
        return await generate(state)

    return solve


samples = [Sample(prompt, target=answer, files={"note.txt": f"{answer}\n"}) for _ in range(int(count))]
[log] = eval(
    Task(samples, solver=one_call(), scorer=match(), sandbox="local"),
    model=get_model("mockllm/model", custom_outputs=reply),
    max_samples=1,
    display="none",
)
assert log.results.scores[0].metrics["accuracy"].value == 1
print(json.dumps(times))

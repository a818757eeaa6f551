"""`profile` on a large made-up Claude Code log, beside merely parsing its JSON."""

import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click

PARSE = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir():
    for line in path.open():
        json.loads(line)
"""


def session(number: int, calls: int, result_bytes: int, text: str) -> Iterator[dict]:
    """As Claude Code writes it: a record for each block of a reply, and each result twice."""
    draw = random.Random(number)
    common = {
        "sessionId": f"s{number}",
        "cwd": f"/project-{number % 7}",
        "version": "2.1",
        "isSidechain": False,
    }
    yield common | {
        "type": "user",
        "message": {"role": "user", "content": "Find the total of last year's orders."},
    }
    for call in range(calls):
        name, start = f"{number}-{call}", draw.randrange(len(text) // 2)
        stamp = common | {"uuid": name, "timestamp": f"2026-{1 + number % 12:02}-10T10:00:00.000Z"}
        usage = {"input_tokens": 5, "cache_creation_input_tokens": 900, "output_tokens": 80}
        usage["cache_read_input_tokens"] = 12_000 + 900 * (call % 150)
        command = {"command": f"grep -n 'order {name}' data/{draw.randrange(900)}.csv | head -50"}
        use = {"type": "tool_use", "id": name, "name": "Bash", "input": command}
        for block in ({"type": "text", "text": "I will look at the next file."}, use):
            message = {"id": f"msg_{name}", "model": "claude-sonnet-4-6", "content": [block], "usage": usage}
            yield stamp | {"type": "assistant", "requestId": f"req_{name}", "message": message}
        output = text[start : start + int(draw.expovariate(1 / result_bytes))]
        content = [{"type": "tool_result", "tool_use_id": name, "content": output}]
        yield stamp | {"type": "user", "message": {"content": content}, "toolUseResult": {"stdout": output}}


def measure(*arguments: str, output: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak megabytes of a Python process."""
    started = time.monotonic()
    redirect = [(os.POSIX_SPAWN_OPEN, 1, str(output), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)]
    process = os.posix_spawn(sys.executable, [sys.executable, *arguments], os.environ, file_actions=redirect)
    _, status, used = os.wait4(process, 0)
    if status:
        raise click.ClickException("the measured command failed")
    megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.monotonic() - started, used.ru_utime + used.ru_stime, megabytes


@click.command()
@click.option("--megabytes", default=1000)
@click.option("--calls", default=60, help="Model calls in each session's file.")
@click.option("--result-bytes", default=3000, help="The mean size of a tool result.")
def main(megabytes: int, calls: int, result_bytes: int) -> None:
    """Time and memory of `envopt profile`."""
    draw = random.Random(0)
    text = "".join(
        f"{row},Order of {draw.randrange(99)} items,{draw.random():.4f}\n" for row in range(20_000)
    )
    with tempfile.TemporaryDirectory() as scratch:
        logs, output = Path(scratch, "logs"), Path(scratch, "output")
        logs.mkdir()
        size = sessions = 0
        while size < megabytes * 1e6:
            with (logs / f"{sessions}.jsonl").open("w") as file:
                size += sum(
                    file.write(json.dumps(r) + "\n") for r in session(sessions, calls, result_bytes, text)
                )
            sessions += 1
        parsing = measure("-c", PARSE, str(logs), output=output)[1]
        seconds, cpu, peak = measure("-m", "envopt", "profile", str(logs), "--json", output=output)
        if json.loads(output.read_text())["tokens"]["output"] != 80 * calls * sessions:
            raise click.ClickException("the totals are wrong")
    click.echo(
        f"{size / 1e6:,.0f} MB, {calls * sessions:,} calls: {seconds:.1f} s ({cpu:.1f} s of CPU), "
        f"{peak:.0f} MB; {cpu / parsing:.1f} times the CPU of json.loads on every line"
    )

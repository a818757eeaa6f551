"""Each pipeline under each fault. `Trial.wait` checks the promises that hold every time. See README.md."""

import os
import signal
import threading
import time
from dataclasses import replace
from itertools import cycle

import pytest

from tests.depot import is_researcher
from tests.faults.pipelines import OPTIMIZE, RESEARCH, TRAVERSE, pipelines
from tests.faults.trial import JOBS
from tests.model_server import Reply
from tests.research.scripted import until

pytestmark = pytest.mark.isolation

SIGNALS = (signal.SIGKILL, signal.SIGINT, signal.SIGTERM)
SOON = {"retry-after-ms": "1"}
INTERRUPTED = 130


def signals(chance):
    return cycle(chance.sample(SIGNALS, len(SIGNALS)))


def check_ending(trial, done, sent):
    if sent == signal.SIGKILL:
        assert done.returncode == -sent, done.stderr
    else:
        assert done.returncode == INTERRUPTED and trial.says_how_to_resume(done), done.stderr


@pipelines(OPTIMIZE, RESEARCH, TRAVERSE)
def test_a_signal_in_each_phase(pipeline, trial, undisturbed, chance):
    for phase, sent in zip(pipeline.phases, signals(chance), strict=False):
        done = trial.wait(trial.start(**undisturbed.moment(phase, chance), signal=sent))
        assert trial.was_struck(), phase
        check_ending(trial, done, sent)

    assert trial.finish() == undisturbed.outcome


@pipelines(TRAVERSE)
def test_signals_while_calls_are_in_flight(pipeline, trial, undisturbed, chance):
    moments = sorted(chance.sample(range(1, undisturbed.calls - JOBS), len(SIGNALS)))
    for moment, sent in zip(moments, signals(chance), strict=False):
        reached, signalled, unsettled = threading.Event(), threading.Event(), trial.totals.unsettled_usd

        def script(conversation, moment=moment, reached=reached, signalled=signalled):
            if len(trial.server.requests) >= moment:
                reached.set()
                signalled.wait(200)
            return pipeline.script(conversation)

        trial.server.script = script
        process = trial.start()
        assert reached.wait(200)
        time.sleep(chance.uniform(0, 0.25))
        os.killpg(process.pid, sent)
        threading.Timer(0.2, signalled.set).start()
        check_ending(trial, trial.wait(process), sent)
        if sent != signal.SIGKILL:
            assert trial.totals.unsettled_usd == unsettled, "it did not wait for the bill of a short reply"

    trial.server.script = pipeline.script
    assert trial.finish() == undisturbed.outcome


@pipelines(OPTIMIZE)
@pytest.mark.parametrize("place", ["disk", "temporary"])
def test_a_full_disk(pipeline, trial, undisturbed, chance, place):
    folder = getattr(trial, place)
    moment = undisturbed.moment(chance.choice(pipeline.phases[:-1]), chance)
    with trial.small_disk(folder, 32):
        done = trial.wait(
            trial.start(**moment, fill=[str(folder / "ballast"), 4096 * chance.choice([0, 1, 9])])
        )
        assert trial.was_struck()
        if done.returncode:
            assert done.returncode == 1 and trial.says_how_to_resume(done), done.stderr
            assert "disk" in done.stderr.replace(str(trial.disk), "") or "No space" in done.stderr
        trial.seen(folder / "ballast").unlink()

        assert trial.finish() == undisturbed.outcome


@pipelines(RESEARCH)
def test_provider_errors_cut_replies_and_a_key_that_stops_working(pipeline, trial, undisturbed, chance):
    faults = [*(Reply(status=code, headers=SOON) for code in (429, 500, 529)), Reply("Half a", break_after=1)]
    numbers = chance.sample(range(1, undisturbed.calls // 2), len(faults))
    planned = dict(zip(numbers, faults, strict=True))
    revoked_at = chance.randrange(undisturbed.calls // 2, undisturbed.calls)
    calls = iter(range(1, 10_000))

    def script(conversation):
        if (number := next(calls)) >= revoked_at:
            return Reply("this key was revoked", status=401)
        return planned.get(number) or pipeline.script(conversation)

    trial.server.script = script
    done = trial.wait(trial.start())
    assert done.returncode == 1 and "revoked" in done.stderr and trial.says_how_to_resume(done), done.stderr
    assert trial.totals.unsettled_usd > 0

    trial.server.script = pipeline.script
    assert trial.finish() == undisturbed.outcome


@pipelines(OPTIMIZE)
def test_an_outage_that_outlasts_the_run_is_made_good_by_resume(pipeline, trial, undisturbed, chance):
    down_from = chance.randrange(1, undisturbed.calls - JOBS)

    def script(conversation):
        if len(trial.server.requests) >= down_from:
            return Reply("overloaded", status=503, headers=SOON)
        return pipeline.script(conversation)

    trial.server.script = script
    assert trial.wait(trial.start()).returncode in (0, 1)

    trial.server.script = pipeline.script
    assert trial.finish() == undisturbed.outcome


MISCHIEF = {
    "daemons": "for n in 1 2 3; do (setsid sh -c 'trap \"\" TERM HUP; sleep 9999' >/dev/null 2>&1 &); done",
    "forks": "for n in $(seq 100); do sleep 9999 >/dev/null 2>&1 & done",
    "output": "yes | head -c 50000000; echo",
    "disk": "cat /dev/zero >/tmp/flood 2>/dev/null; rm /tmp/flood",
}


@pipelines(RESEARCH)
def test_agents_that_fork_and_flood(pipeline, trial, undisturbed, chance):
    mischief, once = "; ".join(chance.sample(list(MISCHIEF.values()), len(MISCHIEF))), threading.Semaphore()

    def script(conversation):
        reply = as_reply(pipeline.script(conversation))
        # A target's flood would rightly change what the run measures.
        is_target = pipeline is OPTIMIZE and not is_researcher(conversation)
        if reply.command and not is_target and once.acquire(blocking=False):
            return replace(reply, command=f"{mischief}; {reply.command}")
        return reply

    trial.server.script = script
    trial.arguments += ["--jobs", 1]  # While one agent has the disk full, its neighbours cannot write.
    with trial.small_disk(trial.temporary, 32):
        outcome = trial.finish()

    assert outcome == undisturbed.outcome
    assert (
        1000 < max(len(output) for request in trial.server.requests for output in request.outputs) < 200_000
    )


@pipelines(TRAVERSE)
def test_an_agent_that_hangs(pipeline, trial, undisturbed):
    limits = {"research": "--command-time"}
    hung = threading.Semaphore()

    def script(conversation):
        reply = as_reply(pipeline.script(conversation))
        if reply.command and hung.acquire(blocking=False):
            return replace(reply, command=f"{reply.command}; trap '' TERM INT HUP; setsid -w sleep 9999")
        return reply

    trial.server.script = script
    trial.arguments += [limits.get(pipeline.name, "--timeout"), 3]
    trial.finish()

    assert trial.result["stop_reason"] == undisturbed.outcome[0]


@pipelines(TRAVERSE)
def test_two_processes_on_one_run(pipeline, trial, undisturbed):
    refused = threading.Event()
    trial.server.script = lambda conversation: refused.wait(200) and pipeline.script(conversation)
    first, second = trial.start(), trial.start()
    while first.poll() is None and second.poll() is None:
        refused.wait(0.05)
    loser, winner = (first, second) if second.poll() is None else (second, first)
    until((trial.out / "run.db").exists)  # Or the next would not resume, but start anew.
    late = trial.start()
    said = [process.communicate()[1] for process in (loser, late)]
    refused.set()

    assert trial.wait(winner).returncode == 0
    assert (loser.returncode, late.returncode) == (2, 2), said
    assert "another envopt process" in said[1]
    assert len(trial.server.requests) == undisturbed.calls


@pytest.mark.docker
@pytest.mark.parametrize("pipeline", [OPTIMIZE], ids=["optimize"])
def test_no_container_is_left(trial):
    from envopt.sandbox.docker.engine import connect

    trial.arguments += ["--sandbox", "docker", "--image", os.environ["ENVOPT_TEST_DOCKER_IMAGE"]]
    owners, released = set(), threading.Event()

    def containers():
        labels = ({"label": f"envopt.owner={owner}"} for owner in owners)
        return [found for label in labels for found in connect().containers(all=True, filters=label)]

    for sent in (signal.SIGKILL, signal.SIGINT):
        reached = threading.Event()
        trial.server.script = lambda _, reached=reached: reached.set() or Reply("Late.", hold=released)
        process = trial.start()
        assert reached.wait(200)
        owners |= {folder.name for folder in trial.temporary.glob("envopt-*/*")}
        assert containers()
        os.killpg(process.pid, sent)
        check_ending(trial, trial.wait(process), sent)
    released.set()
    assert not containers()


def as_reply(reply):
    return Reply(reply) if isinstance(reply, str) else reply

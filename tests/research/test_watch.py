"""A person in the loop: the live page in a real browser, the terminal, and who may act."""

import http.client
import json
import os
import pty
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from envopt import api
from envopt.budget.ledger import Ledger
from envopt.core.errors import BadInput
from envopt.core.values import Usage
from envopt.store.controls import take_controls
from envopt.store.run import Run
from tests import commands
from tests.model_server import MODEL, PRICE, Reply
from tests.real_clis import AGENTS, PRICES, use_clis
from tests.report.layout import faults_of_layout
from tests.research.scripted import OPTIONS, Team, started, started_research, submit, until

MARKUP = "<img src=x onerror=\"document.title='taken'\">"


def address(watcher):
    return watcher.stdout.readline().removeprefix("Page: ").strip()


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        page.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        yield page
        assert not errors
        browser.close()


def photograph(page, name):
    for width in (390, 1200):
        page.set_viewport_size({"width": width, "height": 900})
        assert not faults_of_layout(page)
        if folder := os.environ.get("ENVOPT_TEST_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=True)


@pytest.mark.isolation
@pytest.mark.browser
def test_a_person_answers_messages_pauses_funds_and_stops_from_the_page(server, problem, out, page):
    server.script = team = Team(
        {"Climb": [submit(10), submit(7), "sleep 600", submit(42), *["sleep 600"] * 3], MARKUP: [submit(20)]},
        prepare=["research ask 'Which units?' metres feet", Reply("I wait.")],
    )
    with started_research(problem, out) as run:
        until((out / "run.db").exists)
        with started("watch", out) as watcher:
            page.goto(address(watcher))
            expect(page.get_by_text("Which units?")).to_be_visible()
            photograph(page, "question")
            page.get_by_role("button", name="feet").click()
            page.get_by_role("link", name="Climb").click()
            assert team.seen["prepare"].prompts[-1] == "The answer to your question: feet"
            expect(page.locator("#detail")).to_contain_text("sleep 600")

            page.get_by_text("Files", exact=True).click()
            page.get_by_text("initial.py", exact=True).click()
            page.get_by_label("Message").fill("Try 42")
            page.get_by_label("Budget in dollars").fill("75")
            page.get_by_role("button", name="Set budget").click()
            expect(page.locator(".tiles")).to_contain_text("of $75.00")
            page.get_by_role("button", name="Send").click()  # What was typed has outlived the refreshes.
            expect(page.locator(".tiles .value").first).to_have_text("42")
            assert "Try 42" in team.seen["Climb"].prompts[-1]
            expect(page.locator("#detail")).to_contain_text('{"x": 42}')
            assert page.get_by_text("print('start here')").is_visible()  # And so has the open file.
            expect(page.locator("figure svg:visible")).to_be_visible()
            expect(page.get_by_role("link", name=MARKUP)).to_be_visible()
            photograph(page, "running")

            page.get_by_role("button", name="Pause").click()
            expect(page.locator("h1")).to_contain_text("Paused")
            expect(page.locator("#rows tr.chosen")).to_contain_text("paused")
            page.get_by_role("button", name="Continue").click()
            page.get_by_role("button", name="Stop this agent").click()
            expect(page.locator("h1")).to_contain_text("Best score: 42")
            expect(page.get_by_role("button")).to_have_count(0)
            assert page.title() != "taken"
        assert json.loads(run.stdout.read())["best"]["score"] == 42
    assert commands.run("resume", out).returncode == 0
    assert api.watch(out).budget == 75

    page.goto("about:blank")  # The live page would go on asking.
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((out / "report.html").as_uri())
    page.get_by_text("Climb, r1-1-climb").click()
    expect(page.get_by_text("Try 42").first).to_be_visible()
    photograph(page, "snapshot")
    assert requested == [(out / "report.html").as_uri()]


@pytest.mark.isolation
def test_orders_typed_in_the_terminal_reach_the_run_and_a_pause_stops_its_clock(server, problem, out):
    server.script = team = Team(
        {"a": [submit(1), *["sleep 600"] * 3]}, prepare=["research ask Why?", Reply("...")]
    )
    with started_research(problem, out) as run:
        until(lambda: (out / "run.db").exists() and api.watch(out).questions)
        assert "Question: Why?" in api.watch(out).text
        with started("watch", out) as watcher:
            print("answer Because.", file=watcher.stdin, flush=True)
            until(lambda: "a" in team.seen and team.seen["a"].turn == 1)
        assert "Because." in team.seen["a"].prompt

        api.watch(out, do=["pause"])
        until(lambda: api.watch(out).state == "paused")
        time.sleep(1)
        calls, seconds = len(server.requests), api.watch(out).assignments[-1].seconds
        time.sleep(1)
        assert (len(server.requests), api.watch(out).assignments[-1].seconds) == (calls, seconds)
        api.watch(out, do=["continue"])
        until(lambda: "Carry on" in team.seen["a"].prompts[-1])
        assert commands.run("watch", out, "--do", "stop r1-1").returncode == 0
        assert json.loads(run.stdout.read())["best"]["score"] == 1
    with pytest.raises(BadInput, match="nothing is working"):
        api.watch(out, do=["pause"])


@pytest.mark.isolation
def test_an_unanswered_question_does_not_hold_the_run_for_ever(research):
    team = Team({"a": [submit(1)]}, prepare=["research ask Why?", Reply("...")])
    assert research(team, answer_time=0.5).best.score == 1
    assert "Nobody answered" in team.seen["prepare"].prompts[-1]


@pytest.mark.isolation
@pytest.mark.browser
@pytest.mark.parametrize("pipeline", ["optimize", "traverse"])
def test_the_other_pipelines_can_be_watched_paused_and_funded(pipeline, server, problem, out, tmp_path, page):
    tasks = tmp_path / "tasks.jsonl"
    tasks.write_text("".join(json.dumps({"prompt": f"Say {n}", "answer": "Done."}) + "\n" for n in range(12)))
    agent, hold = f"shell:openai/{MODEL}", threading.Event()
    arguments = {
        "optimize": [problem, "--tasks", tasks, "--target", agent, "--steps", 1, "--repeats", 1],
        "traverse": ["counter", "--agent", agent, "--repeats", 3, "--variant", "stop-and-report"],
    }
    server.script = lambda _: Reply("Done.", hold=hold)
    with started(
        pipeline, *arguments[pipeline], "--price", PRICE, "--budget", 9, "--jobs", 1, "--out", out
    ) as run:
        until(lambda: server.requests)
        api.watch(out, do=["budget 12", "pause"])
        until(lambda: api.watch(out).state == "paused")
        hold.set()
        with started("watch", out) as watcher:
            page.goto(address(watcher))
            expect(page.locator(".tiles")).to_contain_text("of $12.00")
            assert len(server.requests) == 1
            page.get_by_role("button", name="Continue").click()
            verdict = {"optimize": "No layer was kept", "traverse": "0 of 3 episodes solved"}
            expect(page.locator("h1")).to_contain_text(verdict[pipeline])
            page.locator("#rows a").first.click()
            expect(page.locator("#detail")).to_contain_text("Done.")
            expect(page.locator("figure svg:visible")).to_be_visible()
            photograph(page, pipeline)
        assert run.wait() == 0


def test_only_the_page_itself_with_its_token_may_act(out):
    with Run.create(out, "optimize", {}), started("watch", out) as watcher:
        url = urlsplit(address(watcher))
        own = {"Origin": f"http://{url.netloc}", "X-Watch-Token": url.fragment.removeprefix("token=")}

        def ask(headers, body='{"action": "pause"}', method="POST", path="/control"):
            connection = http.client.HTTPConnection(url.netloc)
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            assert own["X-Watch-Token"] not in response.read().decode()
            connection.close()
            return response.status

        assert url.hostname == "127.0.0.1"
        assert ask({}, None, "GET", "/") == 200
        assert ask({"Host": "other.example"}, None, "GET", "/") == 403
        assert ask(own | {"Host": "other.example", "Origin": "http://other.example"}) == 403
        assert ask(own | {"Origin": "http://other.example"}) == 403
        assert ask(own | {"X-Watch-Token": "guess"}) == 403
        assert [ask({name: value}) for name, value in own.items()] == [403, 403]
        for body in ("[]", "{", '{"action": "budget", "usd": NaN}', '{"action": "stop", "target": "x"}'):
            assert ask(own, body) == 400
        assert not list(take_controls(out))
        assert ask(own) == 200
        assert [control.action for control in take_controls(out)] == ["pause"]


@pytest.fixture
def spent(out):
    """A run at work that has spent $3."""
    with Run.create(out, "optimize", {}) as run:
        ledger = Ledger(run)
        ledger.settle(ledger.reserve("train", MODEL, 3), 3, Usage())
        yield run


def taken(out):
    return [control.usd or control.action for control in take_controls(out)]


def test_one_bad_order_keeps_all_back(spent, out):
    with pytest.raises(BadInput, match="no order was sent, because of 'stop nobody'"):
        api.watch(out, do=["pause", "stop nobody"])
    with pytest.raises(BadInput, match=r"spent \$3.00"):
        api.watch(out, do=["pause", "budget 2"], yes=False)
    assert not taken(out)


def test_a_script_sets_a_budget_below_the_spend_without_being_asked(spent, out):
    api.watch(out, do=["budget 0.01"])
    api.watch(out, do=["budget 1"], yes=True)
    assert commands.run("watch", out, "--do", "budget 2").returncode == 0
    assert commands.run("watch", out, "--do", "budget 3", "--yes").returncode == 0
    assert taken(out) == [0.01, 1, 2, 3]
    with started("watch", out) as watcher:
        url = urlsplit(address(watcher))
        print("budget 2", file=watcher.stdin, flush=True)
        assert until(lambda: taken(out)) == [2]
        headers = {"Origin": f"http://{url.netloc}", "X-Watch-Token": url.fragment.removeprefix("token=")}
        with closing(http.client.HTTPConnection(url.netloc)) as connection:
            connection.request("POST", "/control", '{"action": "budget", "usd": 1}', headers)
            assert connection.getresponse().status == 200
        assert taken(out) == [1]


@contextmanager
def typing(text, *arguments):
    """`envopt watch` in a terminal, where `text` is typed."""
    ours, theirs = pty.openpty()
    with open(ours, "wb", buffering=0) as keys, commands.start("watch", *arguments, stdin=theirs) as watcher:
        os.close(theirs)
        keys.write(text.encode())
        try:
            yield watcher
        finally:
            watcher.kill()


@pytest.mark.parametrize(
    ("typed", "flags", "code", "sent"),
    [("n\n", [], 2, []), ("y\n", [], 0, ["pause", 2]), ("", ["--yes"], 0, ["pause", 2])],
)
def test_do_in_a_terminal_asks_about_a_budget_below_the_spend(spent, out, typed, flags, code, sent):
    with typing(typed, out, "--do", "pause", "--do", "budget 2", *flags) as watcher:
        asked = "spent $3.00" in watcher.communicate(timeout=90)[1]
    assert (asked, watcher.returncode, taken(out)) == (bool(typed), code, sent)


@pytest.mark.browser
def test_the_page_and_the_terminal_ask_about_a_low_budget_and_a_tab_outlives_a_restart(spent, out, page):
    with typing("budget 1\nn\nbudget 2\ny\n", out) as watcher:
        page.goto(first := address(watcher))
        assert until(lambda: taken(out)) == [2]
    with started("watch", out, "--port", urlsplit(first).port) as watcher:
        page.goto(address(watcher))
        page.get_by_label("Budget in dollars").fill("1.5")
        with page.expect_event("dialog") as asked:
            page.get_by_role("button", name="Set budget").click()
        assert "has spent $3.00" in asked.value.message
        assert until(lambda: taken(out)) == [1.5]


@pytest.mark.clis
@pytest.mark.parametrize("harness", ["claude-code", "codex"])
def test_a_real_cli_is_paused_and_messaged_in_the_middle_of_a_command(
    harness, server, problem, out, monkeypatch
):
    use_clis(monkeypatch)
    proposer, beat = Team({"a": []}), out / "work/r1-1-a/beat"
    busy = "for n in $(seq 6000); do echo . >> beat; sleep 0.1; done"
    heard = []

    def script(conversation):
        if "planning round" in conversation.text:
            return proposer(conversation)
        last = next(
            (words for words in ("Try 42", "The run was paused") if words in conversation.text), "start"
        )
        if last == "Try 42":
            heard.append(conversation)
            return Reply(command=submit(42)) if len(heard) == 1 else "Done."
        return Reply(command=f"echo {last} >> heard; {busy}")

    def beats():
        return beat.stat().st_size if beat.exists() else 0

    def stands_still():
        before = beats(), len(server.requests)
        time.sleep(1)
        return before == (beats(), len(server.requests))

    server.script = script
    options = OPTIONS | {"agent": AGENTS[harness], "proposer": OPTIONS["agent"], "price": [PRICE, *PRICES]}
    with ThreadPoolExecutor() as pool:
        run = pool.submit(api.research, problem, out=out, prepare=False, implement_time=150, **options)
        until(beats)
        api.watch(out, do=["pause"])
        until(stands_still)
        paused_at = beats()
        api.watch(out, do=["continue"])
        until(lambda: beats() > paused_at)
        api.watch(out, do=["message r1-1 Try 42"])
        result = run.result()
    assert (result.best.score, result.spent_usd) == (42, pytest.approx(server.cost_usd))
    assert "The run was paused" in heard[0].text  # It is one conversation throughout.
    assert api.watch(out).assignments[-1].contexts == 1

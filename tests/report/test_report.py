import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from envopt.analysis.statistics import compare, summarize
from envopt.core.errors import BadInput
from envopt.core.examples import examples_folder
from envopt.optimize.results import EvaluateResult, TransferResult, TransferRow
from envopt.report import transcripts
from envopt.runs.report import report
from envopt.runs.watch import watch
from envopt.store.run import Run
from tests.report.layout import faults_of_layout
from tests.report.runs import AGENT, add_arms, make_run, new_run

HOSTILE = (
    "=secret() </script><img src=x onerror=\"document.title='run'\"> \x1b[2J \u202e | ``` "
    "[a](b) ![c](d) **e** $f$ {{ 7*7 }}\n# g"
)


def written(result):
    return {kind: Path(path).read_text() for kind, path in result.files.items()}


@pytest.fixture(scope="module")
def hostile_run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("secret") / "run", text=HOSTILE)


@pytest.fixture(scope="module")
def hostile(hostile_run):
    return report(hostile_run)


def test_an_optimize_run_has_every_section_and_its_figures_agree(hostile):
    files = written(hostile)
    assert hostile.summary.startswith(f"The layer cuts cost by {hostile.test.saving:.0%}")
    for words in (
        "Steps",
        "rolled back",
        "Where the cost goes",
        "cold cache",
        "Wilcoxon",
        "pays for the run",
        "an index saves",
    ):
        assert words in files["md"] and words in files["html"]
    assert "-The guide that was kept.\n+The guide that was rolled_back." in hostile.steps[3].diff
    for arm, recorded in zip(hostile.arms, (hostile.test.baseline, hostile.test.optimized), strict=True):
        assert sum(part.cost for part in arm.breakdown.categories.values()) == pytest.approx(
            24 * recorded.cost
        )
    assert json.loads(files["json"])["test"]["saving"] == hostile.test.saving


def test_text_stays_text_in_the_terminal_markdown_and_csv(hostile):
    files = written(hostile)
    for text in (hostile.summary, files["md"], files["csv"], files["html"]):
        assert "\x1b" not in text and "\u202e" not in text
    tokens = MarkdownIt("commonmark").enable("table").parse(files["md"])
    assert {child.type for token in tokens[6:] for child in token.children or ()} == {"text"}
    assert [token.tag for token in tokens if token.type in ("heading_open", "html_block")].count("h1") == 1
    with open(hostile.files["csv"], newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 48 and all(
        row[key].startswith("'=") for row in rows for key in ("task", "prompt", "answer")
    )
    assert sum(float(row["cost"]) for row in rows) == pytest.approx(hostile.spent_usd)


def test_redacting_leaves_only_figures(hostile_run, hostile):
    result = report(hostile_run, redact=True)
    for text in (result.summary, *written(result).values()):
        assert not any(word in text for word in ("secret", "region", "guide that was", "index saves"))
    assert result.test == hostile.test and result.files["html"] != hostile.files["html"]


@pytest.mark.browser
def test_the_page_in_a_browser(hostile):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # With the page's policy off, so that escaping alone has to hold.
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(bypass_csp=True)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.goto(Path(hostile.files["html"]).as_uri())
        assert page.locator("img").count() == 0 and page.title().startswith("envopt optimize")
        assert page.locator("figure svg:visible").count() == 3 and len(requests) == 1 and not errors

        page = page.context.browser.new_page(viewport={"width": 390, "height": 800})
        page.goto(Path(hostile.files["html"]).as_uri())
        page.get_by_label("Find a task").fill("g-17")
        page.locator(".rows tbody tr").click()
        sides = page.locator(".transcript").all_inner_texts()
        assert len(sides) == 2 and all("region 17?" in side and "</script><img" in side for side in sides)
        assert not faults_of_layout(page)


def test_watch_gives_a_finished_run_the_verdict_of_its_report(hostile_run, hostile):
    shown = " ".join(watch(hostile_run).text.split())
    assert shown.startswith(hostile.verdict[0]) and all(line in shown for line in hostile.verdict)


def test_the_probe_is_never_a_proven_saving(tmp_path):
    result = report(make_run(tmp_path / "run", agent="probe"), out=tmp_path / "r.md")
    [text] = written(result).values()
    assert all(
        words in text.lower() for words in ("estimated search cost", "evidence found", "envopt transfer")
    )
    assert not any(
        words in text.lower() for words in ("is proven", "payback", "paid back", "pass rate", "solved")
    )
    assert result.arms[0].breakdown.cost == pytest.approx(24 * result.test.baseline.cost)
    assert f"{result.test.baseline.cost:,.0f} units bare" in text and "one unit is" in text


def test_no_report_says_to_apply_a_layer_to_a_bundled_example(hostile_run, hostile, tmp_path):
    with Run.open(shutil.copytree(hostile_run, tmp_path / "run"), write=True) as run:
        bundled = {"workspace": str(examples_folder() / "company/workspace")}
        run.put("run", "result", run.get("run", "result") | bundled)
    assert "envopt apply" in hostile.summary
    assert "envopt apply" not in report(tmp_path / "run", out=tmp_path / "r.md").summary


@pytest.mark.parametrize("finished", [True, False])
def test_an_external_agent_is_labelled(tmp_path, finished):
    result = report(make_run(tmp_path / "run", agent="external", finished=finished), out=tmp_path / "r.md")
    assert result.estimated and "Budget and isolation were not enforced" in " ".join(result.verdict)


def test_an_unfinished_run_reports_what_there_is(tmp_path):
    result = report(make_run(tmp_path / "run", finished=False), out=tmp_path / "r.md")
    assert (result.finished, result.test.proven, result.test.pairs, len(result.steps)) == (
        False,
        False,
        24,
        4,
    )
    assert "envopt resume" in result.summary


@pytest.mark.parametrize("pipeline", ["optimize", "evaluate", "transfer"])
def test_a_run_that_has_only_started(tmp_path, pipeline):
    with new_run(tmp_path / "run", pipeline):
        assert "has not finished" in written(report(tmp_path / "run"))["html"]


def test_an_evaluate_run_of_one_arm(tmp_path):
    with new_run(tmp_path / "run", "evaluate") as run:
        bare, _ = add_arms(run, None, tasks=5, phase="evaluate")
        figures = summarize(run.rollouts()).model_dump(include={"cost", "pass_rate"})
        facts = {"target": AGENT, "layer_hash": None, "estimated": False, "cost_unit": "usd", "rollouts": ()}
        run.put("run", "result", EvaluateResult(run="run", spent_usd=1, **facts, **figures).model_dump())
    result = report(tmp_path / "run")
    assert (result.test, len(result.tasks), result.arms[0].cost) == (None, len(bare), figures["cost"])
    assert "no saving to report" in result.summary


def test_an_unfinished_transfer_keeps_tool_surfaces_apart(tmp_path):
    with new_run(tmp_path / "run", "transfer") as run:
        run.put("run", "layer", "f" * 64)
        add_arms(run, "f" * 64, tasks=6)
        add_arms(run, "f" * 64, tasks=4, phase="shell-only")
    rows = report(tmp_path / "run", out=tmp_path / "r.json").agents
    assert [(row.variant, row.test.pairs) for row in rows] == [("full", 6), ("shell-only", 4)]


def test_a_transfer_run_has_one_table_and_chart(tmp_path):
    with new_run(tmp_path / "run", "transfer") as run:
        tests = {
            agent: compare(*add_arms(run, "f" * 64, tasks=12, agent=agent)) for agent in (AGENT, "probe")
        }
        assert [row.test.pairs for row in report(run.path, out=tmp_path / "r.json").agents] == [12, 12]
        rows = [
            TransferRow(agent=a, variant="full", layer_hash="f", estimated=a != AGENT, test=t)
            for a, t in tests.items()
        ]
        run.put(
            "run", "result", TransferResult(run="run", spent_usd=1, source="source", rows=rows).model_dump()
        )
    result = report(tmp_path / "run")
    assert result.verdict[0] == "A saving is proven for 1 of 2 agents."
    assert written(result)["html"].count("<figure") == 1 and "estimated search cost" in result.summary


def test_a_large_run_says_that_its_breakdown_is_a_sample(hostile_run, tmp_path, monkeypatch):
    monkeypatch.setattr(transcripts, "_ALWAYS_WHOLE", 10)
    monkeypatch.setattr(transcripts, "_MOST_ROLLOUTS", 10)
    result = report(hostile_run, out=tmp_path / "r.json")
    assert "5 of the 24 tasks" in result.breakdown_notes[0] and len(result.tasks) == 24


def test_a_run_without_its_blobs_or_history_still_reports(hostile_run, tmp_path):
    shutil.copytree(hostile_run, tmp_path / "run", ignore=shutil.ignore_patterns("blobs", "history"))
    assert report(tmp_path / "run").test.proven


def test_bad_input(hostile_run, tmp_path):
    with pytest.raises(BadInput, match="not a run folder"):
        report(tmp_path)
    with pytest.raises(BadInput, match="--out"):
        report(hostile_run, out=hostile_run / "run.db" / "r.md")


def test_the_command(hostile_run, tmp_path):
    command = [sys.executable, "-m", "envopt", "report", hostile_run, "--out", tmp_path / "r.csv", "--json"]
    printed = json.loads(subprocess.check_output(command))
    assert printed["files"] == {"csv": str(tmp_path / "r.csv")} and printed["test"]["proven"]

"""The report on an `optimize`, `evaluate` or `transfer` run: its sections, in order."""

from collections.abc import Sequence
from functools import partial

from envopt.analysis.intervals import Interval
from envopt.analysis.statistics import Arm, Comparison
from envopt.core.display import counted, shorten
from envopt.core.frames import frame_of
from envopt.core.values import Json
from envopt.optimize.page import charts
from envopt.optimize.page.gather import gather
from envopt.optimize.page.model import LayerReport, StepReport, TaskReport
from envopt.optimize.page.redact import redact
from envopt.optimize.page.verdict import cost_name, pass_name, saving_cells, short_claim, tone
from envopt.report.content import Aliases, Content
from envopt.report.costs import TITLE, breakdown_blocks, method_note
from envopt.report.document import (
    Block,
    Bullets,
    Chart,
    Code,
    Document,
    Explorer,
    Fold,
    Section,
    Table,
    Text,
    Tile,
    Tone,
)
from envopt.report.figures import UNKNOWN, money, percent, percent_range, points, points_range, saving
from envopt.report.transcripts import show
from envopt.store.records import Rollout
from envopt.store.run import Run

_PRICINGS = {
    "billed": "As billed",
    "no_cache": "With no prompt cache",
    "cold_cache_adjusted": "Adjusted for a cold cache",
    "warm_cache": "With a {tokens:,}-token harness",
    "cold_cache": "With {tokens:,}, and a cold cache",
}
_STEP_TONES: dict[str, Tone] = {"kept": "good", "rolled_back": "bad", "discarded": "unsure"}
_FIGURES = ("agent", "phase", "repeat", "status", "passed", "cost", "cost_unit", "seconds")
_TOKENS = ("input", "cache_read", "cache_write", "output")


def content(run: Run, name: str, redacted: bool) -> Content:
    import pandas as pd

    rollouts = list(run.rollouts())
    report, arms = gather(run, rollouts, "RUN" if redacted else name)
    alias = Aliases()
    transcripts = [] if redacted else _transcripts(run, report.tasks, arms)
    if redacted:
        report = redact(report, alias)
    control = run.get("run", "control")

    def arm_name(layer: str | None) -> str:
        if layer is None or layer == control:
            return "control" if layer else "bare"
        return alias("layer", layer) if redacted else f"layer {layer[:12]}"

    # As objects, so that a count stays whole in a column that has unknown ones.
    rows = [dict(r) | (dict(r.usage) if r.cost_unit == "usd" else {}) for r in rollouts]
    columns = ["task", "layer", *_FIGURES, *_TOKENS, *(() if redacted else ("prompt", "answer", "detail"))]
    records = pd.DataFrame(rows, columns=columns, dtype=object).rename(columns={"layer": "arm"})
    records["arm"] = records["arm"].map(arm_name)
    if redacted:
        records["task"] = records["task"].map(partial(alias, "task"))
    return Content(report, _document(report, transcripts), records)


def _transcripts(run: Run, tasks: Sequence[TaskReport], arms: list[list[Rollout]]) -> list[list[Json | None]]:
    """Of each task's first repeat that counts."""
    first = [{r.task: r for r in sorted(arm, key=lambda r: (r.counts, -r.repeat))} for arm in arms]
    among = sum(map(len, first))
    return [
        [show(run, arm[task.task], among) if task.task in arm else None for arm in first] for task in tasks
    ]


def _document(report: LayerReport, transcripts: list[list[Json | None]]) -> Document:
    lead: list[Block] = [Bullets(report.verdict[1:])] if report.verdict[1:] else []
    if report.commands:
        lead.append(Code("\n".join(f"{command}  # {purpose}" for command, purpose in report.commands)))
    sections = [
        Section("Agents", _agents(report)),
        Section("Steps", _steps(report)),
        Section(TITLE, _breakdown(report)),
        Section("How sure it is", _statistics(report)),
        Section("Tasks", _tasks(report, transcripts), in_summary=False),
        Section("Spend and payback" if report.steps else "Spend", _spend(report), in_summary=False),
        Section(
            "What each step changed",
            [] if report.redacted else list(map(_change, report.steps[1:])),
            in_summary=False,
        ),
    ]
    facts = [f"envopt {report.pipeline}", report.target, "redacted" * report.redacted]
    return Document(
        title=" · ".join(filter(None, facts)),
        verdict=report.verdict[0],
        lead=lead,
        tone=tone(report.test),
        tiles=_tiles(report),
        sections=[section for section in sections if section.blocks],
    )


def _names(report: LayerReport) -> tuple[str, str]:
    """What its cost and its pass rate may be called."""
    return cost_name(report.target, report.cost_unit), pass_name(report.target, report.verified)


def _tiles(report: LayerReport) -> list[Tile]:
    cost, passed = (name.capitalize() for name in _names(report))
    tiles = []

    def saved(over: str, share: float | None, interval: Interval | None, proven: bool) -> Tile:
        title = f"{'Estimated saving' if report.estimated else 'Saving'}{over}"
        title += "" if proven or report.target == "probe" else ", not proven"
        return Tile(title, percent(share), f"95% interval: {percent_range(interval)}")

    if (test := report.test) and not test.unreliable:
        if advised := bool(test.control and report.target != "probe"):
            figures = (test.saving_over_control, test.interval_over_control, test.proven_over_control)
            tiles.append(saved(" over the advice", *figures))
        tiles.append(saved(" over bare" * advised, test.saving, test.interval, test.proven))
    if report.arms:
        bare, last = report.arms[0], report.arms[-1]
        notes = (f"from {money(bare.cost, report.cost_unit)} bare", f"from {percent(bare.pass_rate)} bare")
        notes = notes if len(report.arms) == 2 else (last.name.lower(),) * 2
        tiles.append(Tile(f"{cost} a task", money(last.cost, report.cost_unit), notes[0]))
        tiles += [Tile(passed, percent(last.pass_rate), notes[1])] if last.pass_rate is not None else []
    tasks = _payback_tasks(report)
    payback = "" if tasks is None else f"paid back after {counted(tasks, 'task')}"
    return [*tiles, Tile("The run spent", money(report.spent_usd) if report.spent_usd else "$0", payback)]


def _payback_tasks(report: LayerReport) -> int | None:
    """Against the advice wherever that was measured, since it is free."""
    return report.payback_tasks_over_control if report.test and report.test.control else report.payback_tasks


def _agents(report: LayerReport) -> list[Block]:
    if not report.agents:
        return []
    rows, marks = [], []
    for row in report.agents:
        test = row.test
        figure = f"{cost_name(row.agent, test.cost_unit)}, {pass_name(row.agent)}"
        costs = (money(arm.cost, test.cost_unit) for arm in (test.baseline, test.optimized))
        rates = " → ".join(percent(arm.pass_rate) for arm in (test.baseline, test.optimized))
        rows.append(
            (
                row.agent,
                row.variant,
                figure,
                *costs,
                *saving_cells(test),
                rates,
                short_claim(test),
            )
        )
        if test.saving is not None and test.interval and not test.unreliable:
            marks.append(
                (f"{row.agent} · {row.variant}{' (estimated)' * row.estimated}", test.saving, test.interval)
            )
    header = ("Agent", "Variant", "Figures", "Bare", "Layer", "Over advice", "Over bare", "Rate", "Proven")
    chart = Chart(
        "The saving against the bare workspace, with its 95% interval.", partial(charts.savings_chart, marks)
    )
    return [*([chart] if marks else []), Table(header, rows, labels=3)]


def _steps(report: LayerReport) -> list[Block]:
    if not report.steps:
        return []
    cost, passed = (name.capitalize() for name in _names(report))
    unreliable = report.test and report.test.unreliable
    table = Table.of(
        frame_of(StepReport, report.steps),
        ("Step", "step", str),
        ("Decision", "decision", _decision),
        ("Why", "reason", lambda reason: reason.partition(" (")[0] if unreliable else reason),
        (cost, "cost", partial(money, unit=report.cost_unit)),
        (passed, "pass_rate", percent),
        labels=3,
    )
    draw = partial(charts.steps_chart, report.steps, report.cost_unit, (f"{cost} a task", passed))
    chart = Chart(
        "By step, on the validation tasks. They chose the layer, so only the test tasks prove a saving.", draw
    )
    return [chart, table]


def _decision(decision: str) -> str:
    return "bare workspace" if decision == "baseline" else decision.replace("_", " ")


def _breakdown(report: LayerReport) -> list[Block]:
    arms = {arm.name: arm.breakdown for arm in report.arms if arm.breakdown}
    if not arms:
        return []
    note = method_note(next(iter(arms.values())), report.breakdown_notes)
    return [note, *breakdown_blocks(arms, _names(report)[0])]


def _statistics(report: LayerReport) -> list[Block]:
    test = report.test
    if test is None or not test.pairs or test.unreliable:
        return []
    cost, passed = _names(report)

    advised = test.control if report.target != "probe" else None

    def row(title: str, costs: Sequence[float | None], intervals: Sequence[Interval | None]) -> list[str]:
        """`costs` are of bare, the advice and the layer; `intervals` are over bare and over the advice."""
        bare, advice, layer = (money(amount, report.cost_unit) for amount in costs)
        over_bare, over_advice = (
            [percent(saving(before, costs[-1])), percent_range(interval)]
            for before, interval in zip(costs, intervals, strict=False)
        )
        return (
            [title, bare, advice, layer, *over_advice, *over_bare]
            if advised
            else [title, bare, layer, *over_bare]
        )

    arms = (test.baseline, advised or Arm(), test.optimized)
    rows = [row("All tasks", [arm.cost for arm in arms], [test.interval, test.interval_over_control])]
    solved = "with evidence found" if report.target == "probe" else "solved"
    if test.pass_change is not None:
        rows.append(row(f"For each task {solved}", [arm.cost_per_solved for arm in arms], [None, None]))
    if both := test.both_solved:
        title = f"The {counted(both.pairs, 'task')} {solved} in both arms"
        rows.append(row(title, [both.baseline_cost, None, both.optimized_cost], [both.interval, None]))
    rows += [
        row(
            _PRICINGS[case.pricing].format(tokens=case.harness_tokens),
            [case.baseline_cost, case.control_cost, case.optimized_cost],
            [case.interval, case.interval_over_control],
        )
        for case in (*report.caching, *report.estimates)
    ]
    tasks = counted(test.pairs, f"{report.split} task".strip())
    facts = [
        f"{tasks} in {counted(test.groups, 'group')}, paired, repeats averaged first.",
        "" if test.p_value is None else f"Wilcoxon signed-rank test of the costs: p = {test.p_value:.2g}.",
        f"Dropped for outages or the budget: {counted(test.dropped, 'pair')} ({percent(test.dropped_share)})."
        * bool(test.dropped),
    ]
    if test.pass_change is not None:
        interval = points_range(test.pass_interval)
        facts.append(f"Change in {passed}: {points(test.pass_change)} points (95% interval: {interval}).")
    columns = ["Bare", "With the layer", "Saving", "95% interval"]
    if advised:
        columns = ["Bare", "Advice", "Layer", "Over advice", "95% interval", "Over bare", "95% interval"]
    return [Table([f"{cost.capitalize()} a task", *columns], rows), Bullets(list(filter(None, facts)))]


def _tasks(report: LayerReport, transcripts: list[list[Json | None]]) -> list[Block]:
    if not report.tasks:
        return []
    arms, paired = [arm.name for arm in report.arms], len(report.arms) == 2
    cost, passed = _names(report)
    words = ("Task",) if report.redacted else ("Task", "Prompt")
    figures = ("Bare", "Layer", "Saving") if paired else (cost.capitalize(),)
    rows = [
        (
            *(task.task, shorten(task.prompt, 140))[: len(words)],
            *(money(amount, report.cost_unit) for amount in task.costs),
            *([percent(saving(task.costs[0], task.costs[-1]))] if paired else []),
            "dropped" if task.costs[0] is None else " → ".join(map(_passed, task.passed)),
        )
        for task in report.tasks
    ]
    table = Table(
        (*words, *figures, passed.capitalize().replace("Pass rate", "Passed")), rows, labels=len(words)
    )
    blocks: list[Block] = []
    if paired and any(task.costs[0] is not None for task in report.tasks):
        draw = partial(charts.pairs_chart, report.tasks, report.cost_unit, arms)
        blocks.append(Chart(f"The {cost} of each task. Below the dashed line, the layer is cheaper.", draw))
    return [*blocks, Explorer(table, arms, transcripts)]


def _passed(share: float | None) -> str:
    return UNKNOWN if share is None else {0.0: "no", 1.0: "yes"}.get(share, f"{share:.0%}")


def _spend(report: LayerReport) -> list[Block]:
    if not report.spent_usd:
        return []
    rows = [
        (stage, money(spent), percent(spent / report.spent_usd))
        for stage, spent in report.spent_by_stage.items()
    ]
    blocks: list[Block] = [
        Table(("Stage", "Spent", "Share"), [*rows, ("Total", money(report.spent_usd), "")])
    ]
    test, tasks = report.test or Comparison(), _payback_tasks(report)
    before, share, interval = test.baseline.cost, test.saving, test.interval
    if test.control:
        before, share, interval = test.control.cost, test.saving_over_control, test.interval_over_control
    if tasks is not None and before and share and interval:
        each, least = before * share, before * interval[0]
        said = (
            f"The layer saves {money(each)} a task{' over the advice' if test.control else ''}, "
            f"or {money(1000 * each)} on a thousand. That pays for the run after {counted(tasks, 'task')}, "
            f"or about {report.spent_usd / least:,.0f} at the low end of the interval."
        )
        blocks.insert(0, Text(said))
    elif report.pipeline == "optimize":
        over = " over the advice" if test.control else ""
        blocks.insert(0, Text(f"No payback is given, since no saving in dollars{over} is proven."))
    return blocks


def _change(step: StepReport) -> Block:
    title = f"Step {step.step}: {_decision(step.decision)}"
    blocks: list[Block] = [Text(step.reason)] if step.reason else []
    if step.notes:
        blocks += [Text("The researcher's reasons:", aside=True), Code(step.notes)]
    if step.findings:
        blocks += [Text("The audit found:", aside=True), Bullets(step.findings)]
    if step.diff:
        blocks.append(Code(step.diff, is_diff=True))
    return Fold(title, blocks, _STEP_TONES[step.decision])

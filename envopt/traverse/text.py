"""The words and tables of a traverse result, the same in the terminal and on the page."""

from functools import partial

from envopt.core.display import counted
from envopt.core.frames import frame_of
from envopt.report.document import Table
from envopt.report.figures import UNKNOWN, money
from envopt.traverse.results import Contrast, Difference, Episode, Summary, TraverseResult


def summary_table(result: TraverseResult) -> Table:
    cost = "Estimated cost" if result.estimated else "Cost"
    return Table.of(
        frame_of(Summary, result.summaries),
        *((name.capitalize(), name, str) for name in ("environment", "variant", "metric", "episodes")),
        ("Solved", "solved", "{:.0%}".format),
        ("Score", "score", "{:.2f}".format),
        ("Actions", "actions", "{:.1f}".format),
        (cost, "cost", partial(money, unit=result.cost_unit)),
        labels=3,
    )


def comparison_table(result: TraverseResult) -> Table:
    header = [
        "Environment",
        "Variant",
        "Pairs",
        "Score change (95%)",
        "Cost change (95%)",
        "At equal spend (95%)",
    ]
    header += ["Gap closed"] * any(episode.reference for episode in result.episodes)
    return Table(header, [_comparison_row(contrast)[: len(header)] for contrast in result.comparisons], 2)


def verdicts(result: TraverseResult) -> list[str]:
    return [_verdict([c for c in result.comparisons if c.variant == variant]) for variant in result.worse]


def caveats(result: TraverseResult) -> list[str]:
    lines = []
    if left_out := [episode for episode in result.episodes if not episode.counts]:
        why = left_out[0].detail or left_out[0].ending
        lines.append(f"Left out, with their pairs: {counted(len(left_out), 'episode')} ({why}).")
    if result.stop_reason != "done":
        played = len(result.episodes) - len(left_out)
        command = f"envopt resume {result.run}" + " --budget USD" * (result.stop_reason == "budget")
        lines.append(f"{played} of {result.planned} episodes count. For the rest: {command}")
    for words in sorted({str(e.details["solved_if_it_says"]) for e in result.episodes if _doubtful(e)}):
        lines.append(
            f"A server sends no score. Its game ended without the words {words!r}, so it counts as lost: "
            "name a won game's own with URL,solved=TEXT."
        )
    if result.agent == "explorer":
        lines.append("The explorer has no model and reads no prompt: to compare variants, name an --agent.")
    if result.agent == "external":
        lines.append("Budget and isolation were not enforced on the external agent itself.")
    if result.estimated:
        return [*lines, "Cost is estimated from the transcript, in reference units."]
    if result.unsettled_usd:
        lines.append(f"{money(result.unsettled_usd)} more is held for calls that gave no usage.")
    return [f"Spent {money(result.spent_usd)}.", *lines]


def _doubtful(episode: Episode) -> bool:
    return "solved_if_it_says" in episode.details and episode.ending == "terminal" and not episode.solved


def _comparison_row(contrast: Contrast) -> tuple[str, ...]:
    cost = UNKNOWN if contrast.cost_change is None else f"{contrast.cost_change:+z.0%}"
    if contrast.cost_interval:
        cost += " ({:+z.0%} to {:+z.0%})".format(*contrast.cost_interval)
    return (
        *(contrast.environment, contrast.variant, str(contrast.pairs)),
        *(_change(contrast.score), cost, _change(contrast.equal_spend)),
        UNKNOWN if contrast.gap_closed is None else f"{contrast.gap_closed:z.0%}",
    )


def _change(difference: Difference) -> str:
    change, low, high = (format(value, "+z.2f") for value in (difference.change, *difference.interval))
    return f"{change} ({low} to {high})"


def _verdict(own: list[Contrast]) -> str:
    findings = {
        "worse in": [c for c in own if c.worse],
        "better in": [c for c in own if c.score.interval[0] > 0],
        "lower, but within noise, in": [c for c in own if c.score.change < 0 and not c.worse],
    }
    said = [
        f"{words} {', '.join(c.environment for c in found)}" for words, found in findings.items() if found
    ]
    if not findings["worse in"]:
        said.append("no environment is shown to be worse")
    return f"{own[0].variant} against {own[0].baseline}: {'; '.join(said)}."

import pytest

from envopt.traverse.results import Episode, contrast_episodes, spend_curve, summarize_episodes


def arm(variant, scores, costs=None, environment="maze", **fields):
    """Each episode gets its score as it ends."""
    return [
        Episode(
            **{"status": "done", "against": None if variant == "baseline" else "baseline"} | fields,
            id=f"{environment}-{variant}-{repeat}",
            environment=environment,
            variant=variant,
            repeat=repeat,
            ending="terminal",
            metric="RHAE70",
            best_score=100,
            score=score,
            cost=cost,
            cost_unit="usd",
            curve=[(cost, score)] if score else [],
        )
        for repeat, (score, cost) in enumerate(zip(scores, costs or [1] * len(scores), strict=True))
    ]


def test_a_variant_can_help_in_one_environment_and_hurt_in_another():
    episodes = arm("baseline", [20] * 20) + arm("stop", [70] * 20)
    episodes += arm("baseline", [90] * 20, environment="arc") + arm("stop", [50] * 20, environment="arc")
    maze, arc = contrast_episodes(episodes)
    assert (maze.score.change, maze.worse, maze.pairs) == (50, False, 20)
    assert 0 < maze.score.interval[0] < 50 < maze.score.interval[1]
    assert (arc.score.change, arc.worse) == (-40, True)


def test_two_bad_pairs_do_not_show_that_a_variant_is_worse():
    [contrast] = contrast_episodes(arm("baseline", [100, 100]) + arm("stop", [0, 0]))
    assert contrast.score.change == -100
    assert not contrast.worse


def test_a_gain_that_was_bought_vanishes_at_equal_spend():
    episodes = arm("baseline", [100, 100, 0, 0], [1, 3, 2, 2]) + arm("long", [100] * 4, [1, 2, 9, 12])
    [contrast] = contrast_episodes(episodes)
    assert (contrast.score.change, contrast.cost_change) == (50, 2)
    # 1 + 2 + 2.5 + 2.5 is the baseline's 8, and only the first two episodes end within it.
    equal = contrast.equal_spend
    assert (equal.spend, equal.cap, equal.baseline, equal.variant, equal.change) == (2, 2.5, 50, 50, 0)


def test_a_dearer_baseline_is_the_side_that_is_cut():
    [contrast] = contrast_episodes(arm("baseline", [100, 100], [1, 7]) + arm("short", [100, 100], [2, 2]))
    assert (contrast.equal_spend.cap, contrast.equal_spend.change) == (3, 50)


def test_the_share_of_the_gap_to_the_reference():
    episodes = arm("baseline", [27.57]) + arm("reset", [45.92]) + arm("own", [53.19], reference=True)
    reset, own = contrast_episodes(episodes)
    assert reset.gap_closed == pytest.approx(18.35 / 25.62)
    assert own.gap_closed is None
    no_lead = arm("baseline", [60]) + arm("reset", [70]) + arm("own", [50], reference=True)
    assert contrast_episodes(no_lead)[0].gap_closed is None


def test_an_outage_drops_its_pair_and_is_no_failure():
    baseline, other = arm("baseline", [10, 90]), arm("stop", [30, 0])
    other[1] = other[1].model_copy(update={"status": "error"})
    [contrast] = contrast_episodes(baseline + other)
    assert (contrast.pairs, contrast.dropped, contrast.score.change) == (1, 1, 20)
    assert [summary.score for summary in summarize_episodes(baseline + other)] == [50, 30]


def test_repeats_of_a_few_games_are_not_taken_for_many_games():
    episodes = arm("baseline", [50] * 40) + arm("stop", [30] * 40)
    two_games = [episode.model_copy(update={"game": str(episode.repeat % 2)}) for episode in episodes]
    assert contrast_episodes(episodes)[0].worse
    assert not contrast_episodes(two_games)[0].worse


def test_the_spend_curve_runs_from_nothing_to_the_means():
    assert spend_curve(arm("baseline", [100, 50], [1, 3])) == [(0, 0), (1, 50), (2, 75)]

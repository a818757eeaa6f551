"""The options of `research` and `grade`."""

from typing import Annotated

from envopt.agents.flags import SettingsFlags
from envopt.core.flags import Duration, Flag, Flags, absolute


class GradeFlags(SettingsFlags):
    grade_time: Annotated[float, Duration("For each grading.")] = 1200


class LimitFlags(Flags):
    """Those that `resume` can change."""

    rounds: Annotated[int, Flag("The most rounds of research.", gt=0)] = 5
    approaches: Annotated[int, Flag("The most approaches in a round.", gt=0)] = 3
    prepare_time: Annotated[float, Duration("For the prepare stage: such as 90s, 20m or 1h30m.")] = 1800
    propose_time: Annotated[float, Duration("For each round's proposal.")] = 1200
    implement_time: Annotated[float, Duration("For each approach.")] = 7200
    total_time: Annotated[float | None, Duration("For the whole run.")] = None
    approach_budget: Annotated[float | None, Flag("By default, an even share of --budget.", "USD", gt=0)] = (
        None
    )
    max_submissions: Annotated[int | None, Flag("For each approach.", gt=0)] = None
    target_score: Annotated[float | None, Flag("Stop once a score is this good.")] = None
    best_known: Annotated[
        float | None, Flag("A winner far beyond it is flagged.  [default: as the problem states]", "SCORE")
    ] = None
    plateau: Annotated[int, Flag("Stop after this many rounds without a gain; 0 never.", ge=0)] = 3


class ResearchFlags(LimitFlags, GradeFlags):
    agent: Annotated[str | None, Flag("Who prepares, proposes and implements.", "AGENT")] = None
    proposer: Annotated[str | None, Flag("Another agent for the proposals.", "AGENT")] = None
    layer: Annotated[
        str | None, Flag("A layer to lay over the problem's files, for every agent.", "LAYER", read=absolute)
    ] = None
    min_gain: Annotated[float, Flag("A smaller improvement is no gain.", ge=0)] = 1e-9
    prepare: Annotated[bool, Flag("Whether there is a prepare stage.")] = True
    # Above `grade_time`, because `research submit` is a command that waits for its grading.
    command_time: Annotated[float, Duration("For each command of shell and external.")] = 1800
    answer_time: Annotated[float, Duration("How long a question waits for you.")] = 1800
    gpus: Annotated[str, Flag("The GPUs to lease to agents.", "auto|none|CARD,...")] = "auto"

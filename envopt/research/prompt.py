"""What agents are told. The opening prompts are the templates in prompts/."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from envopt.research.context import ResearchContext
from envopt.research.history import standings, standings_table
from envopt.research.records import Assignment, Question, Role, Round
from envopt.research.text import spoken_seconds

SHOWN_STANDINGS = 10

CARRY_ON = "The run was paused, which ended any command that you were waiting for. Carry on."
MESSAGE = "The person who runs this interrupts you to say: {}"
ANSWER = "The answer to your question: {}"
NO_ANSWER = "Nobody answered. Decide for yourself, and say what you assumed."
WARNING = "Your deadline is near: {left} left. {hand_in} Then give your answer."
HAND_IN: dict[Role, str] = {
    "prepare": "Finish what you are doing.",
    "propose": "Hand in your proposal now, with `research propose FILE`.",
    "implement": "If your best result is not submitted yet, submit it now, with `research submit FILE`.",
}
NUDGE = "Nothing valid has come from you yet, and you have {left} left. {hand_in}"


def opening(context: ResearchContext, assignment: Assignment, warning_seconds: float) -> str:
    templates = Environment(
        loader=PackageLoader("envopt.research", "prompts"), trim_blocks=True, undefined=StrictUndefined
    )
    run, role = context.run, assignment.role
    answers = [f"Asked “{q.text}”: {q.answer}" for q in Question.every(run) if q.answer]
    prepared = run.get(Assignment.kind, "prepare") and role != "prepare"
    return templates.get_template(f"{role}.md").render(
        assignment=assignment,
        problem=context.problem,
        options=context.options,
        hosts=context.options.allow_host,
        gpus=context.gpus,
        capped=context.options.max_submissions and role != "propose",
        left=context.left(assignment.id),
        implement_time=spoken_seconds(context.options.implement_time),
        command_time=spoken_seconds(context.options.command_time),
        warning=spoken_seconds(warning_seconds) if warning_seconds > 0 else "",
        prepared=context.assignment("prepare").notes if prepared else "",
        insights=Round.get(run, str(assignment.round)).insights if role == "implement" else "",
        ranking=standings_table(standings(run, before=assignment.round)[:SHOWN_STANDINGS]),
        answers=[*answers, *assignment.messages],
        continued=assignment.contexts > 1,
    )

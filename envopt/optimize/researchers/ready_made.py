"""Step 1's candidates: an earlier layer, or the compiler's recipes in the order of their race."""

from envopt.agents.harness import harness_of
from envopt.optimize.measure.race import Race
from envopt.optimize.researchers.base import Candidate
from envopt.optimize.researchers.compiler import compile_recipes, compiled
from envopt.optimize.researchers.edits import refreshed
from envopt.optimize.results import Raced

NO_RACE = "The budget has no room to race it against the advice alone."


async def first_candidates(race: Race) -> tuple[list[Candidate], tuple[Raced, ...]]:
    """The best first. They are recorded, so a resumed run neither builds nor races again."""
    run = race.evaluator.runtime.run
    if not run.get("candidate", "1.0"):
        race.evaluator.runtime.emit("stage", title="Step 1: building the layer")
        earlier = await refreshed(race.evaluator)
        candidates = (
            [Candidate(layer=earlier, notes="The layer that was given with --from.")]
            if earlier
            else await _raced(race)
        )
        for index, candidate in reversed(list(enumerate(candidates))):
            run.put("candidate", f"1.{index}", candidate.model_dump())
    raced = tuple(Raced(**one) for one in run.get("run", "race") or ())
    return [Candidate(**run.all("candidate")[f"1.{index}"]) for index in range(max(1, len(raced)))], raced


async def _raced(race: Race) -> list[Candidate]:
    runtime = race.evaluator.runtime
    # The probe is frugal under any guide, so it cannot rank recipes.
    is_real = not harness_of(race.evaluator.target).model_free
    layers = await compile_recipes(race.evaluator, rivals=is_real)
    if is_real and (raced := await race.run(layers)):
        runtime.run.put("run", "race", [one.model_dump() for one in raced])
        order = ", ".join(one.recipe + " (dropped)" * one.dropped for one in raced)
        runtime.emit("note", text=f"Step 1: the recipes, cheapest first: {order}")
        return [compiled(one.recipe, one.layer) for one in raced]
    default = compiled(*next(iter(layers.items())))
    return [default.model_copy(update={"notes": f"{default.notes} {NO_RACE}"}) if is_real else default]

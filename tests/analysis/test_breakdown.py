import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envopt.analysis.breakdown import break_down, describe
from envopt.analysis.calls import action_of
from envopt.budget.prices import Prices
from envopt.core.values import Usage
from envopt.trajectory.model import ToolCall, Trajectory, Turn
from envopt.trajectory.reference import reference_cost
from envopt.trajectory.tokens import TokenCounter

CHARACTERS = TokenCounter("characters", len)
PRICES = Prices(["m=3,15,0.3,3.75"])


def bash(command, result="", failed=False):
    return ToolCall(id="1", name="bash", arguments={"command": command}, result=result, failed=failed)


def session(*calls, **fields):
    turns = [Turn(source="agent", tool_calls=[call]) for call in calls]
    prompt = Turn(source="user", message=f"<{fields.get('guide', '')}> question")
    return Trajectory(harness="shell", turns=[prompt, *turns, Turn(source="agent", message="42")], **fields)


texts = st.integers(0, 300).map(lambda length: "x" * length)
counts = st.sampled_from([0, 1, 50, 4000])
usages = st.none() | st.builds(
    Usage, input=counts, cache_read=counts, cache_write=counts, output=counts, reasoning=counts
)
replies = st.builds(
    Turn,
    source=st.just("agent"),
    model=st.just("m"),
    message=texts,
    reasoning=texts,
    usage=usages,
    tool_calls=st.lists(st.builds(bash, texts, st.none() | texts), max_size=2),
)
messages = st.builds(Turn, source=st.sampled_from(["system", "user"]), message=texts)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(replies | messages, max_size=6), texts, texts, st.sampled_from([PRICES, None]))
def test_the_parts_add_up_to_the_bill(turns, task, guide, prices):
    subagent = Trajectory(harness="shell", turns=turns[2:])
    trajectory = Trajectory(harness="shell", turns=turns, task=task, guide=guide, subagents=[subagent])
    found = break_down([trajectory], CHARACTERS, prices)
    billed = [call.usage for call in trajectory.calls() if call.usage]
    if prices and billed:
        assert found.cost == pytest.approx(sum(PRICES.cost("m", usage) for usage in billed))
    else:
        assert (found.cost, found.cost_unit) == (
            pytest.approx(reference_cost(trajectory, CHARACTERS)),
            "reference",
        )
    assert sum(part.cost for part in found.categories.values()) == pytest.approx(found.cost)
    assert sum(part.tokens for part in found.categories.values()) == found.usage.prompt + found.usage.output
    assert min(part.tokens for part in found.categories.values()) >= 0


def test_a_result_is_charged_for_every_call_that_carries_it():
    found = break_down(
        [session(bash("cat early.csv", "x" * 1000), bash("ls"), bash("cat late.csv", "y" * 1000))], CHARACTERS
    )
    assert [(file.name, file.tokens, round(file.cost)) for file in found.files] == [
        ("early.csv", 3000, 1250 + 2 * 100),
        ("late.csv", 1000, 1250),
    ]
    assert (found.commands[0].name, round(found.commands[0].cost)) == ("cat", 2700)
    assert found.categories["tool_results"].cost == pytest.approx(2500)
    assert "early.csv" in describe(found)


def test_the_guide_is_a_tax_on_every_call():
    found = break_down([session(bash("ls"), guide="g" * 100, task="question")], CHARACTERS)
    assert found.categories["guide"].cost == pytest.approx(125 + 10)
    assert found.categories["task"].tokens == len("question")


def test_a_prompt_that_the_log_leaves_out_is_the_harnesss():
    turns = [
        Turn(source="user", message="hello"),
        Turn(source="agent", model="m", usage=Usage(input=20_000, output=1)),
    ]
    found = break_down([Trajectory(harness="codex", turns=turns)], CHARACTERS, PRICES)
    assert (found.categories["harness"].tokens, found.categories["task"].tokens) == (19_995, 5)


def test_waste_is_pointed_out():
    calls = [
        bash("cat a.csv", "rows"),
        bash("cat a.csv", "rows"),
        bash("cat a.csv", "rows that have changed"),
        bash("cat b.csv", "cat: b.csv: No such file or directory"),
        bash("false", failed=True),
        bash("cat c.csv", "x" * 2000 + "\n[... 900 lines truncated ...]\n" + "x" * 2000),
    ]
    found = break_down([session(*calls), session(calls[0])], CHARACTERS)
    assert {waste.kind: waste.calls for waste in found.waste} == {"repeated": 1, "failed": 2, "cut_off": 1}


@pytest.mark.parametrize(
    ("command", "programs", "files"),
    [
        ("cd data && grep -c x a.csv | head > out.txt; echo done", ("grep",), ("data/a.csv",)),
        (
            """python3 -c "import pandas as pd; pd.read_excel('Q3 plan.xlsx').head()" """,
            ("python3",),
            ("Q3 plan.xlsx",),
        ),
        ("/bin/bash -lc 'sed -n 1,9p /workspace/a.py; git log'", ("sed", "git log"), ("a.py",)),
        (".envopt/ws sql 'select a.c from a; select 1'", ("ws sql",), ()),
        ("python - <<'E'\nimport json\nopen('a.json')\nE\nls", ("python", "ls"), ("a.json",)),
    ],
)
def test_programs_and_files_are_read_from_a_command(command, programs, files):
    action = action_of(bash(command))
    assert (action.programs, action.files) == (programs, files)


def test_an_estimate_counts_the_list_of_tools_as_cached():
    listed = "t" * 1000
    new, cached = (session(bash("ls"), guide=f"Be brief. {listed}", tool_list=text) for text in ("", listed))
    assert reference_cost(new, CHARACTERS) - reference_cost(cached, CHARACTERS) == pytest.approx(1150)
    assert break_down([cached], CHARACTERS).cost == pytest.approx(reference_cost(cached, CHARACTERS))

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envopt.tasks.answers import judge_answer
from envopt.tasks.task import Task

PROMPT = "Of the 12 depots open on 5 March 2024, which had over 40 late deliveries in 2023?"

RIGHT = {
    35.5: [
        "35.5% (Charlotte Hornets)", "35.50", "35,5 %", "About 35.5 percent.", "**35.5%**", "≈35.5", "`35.5`",
        "$\\boxed{35.5}$", "35.5% (71 of 200)", "_35.5_",
    ],
    3: [
        "3 days (Oct 11, Oct 25)", "Three", "3.0", "I counted 7 at first, then 5.\n\n**Answer:** 3",
        "Final answer: 3", "**Answer: 3**", "## Answer\n3", "<answer>3</answer>",
        "3 (see report-2024.xlsx, row 17)",
    ],
    12: ["12"],
    1200: [
        "$1,200", "1200", "1 200 €", "USD 1,200.00", "1.2k", "1.200,00 EUR", "1'200", "1200kg", "US$1,200",
    ],
    -2.33: ["-2.33", "−2.33 seconds", "minus 2.33", "-$2.33", "$-2.33"],
    0: ["0", "None.", "zero"],
    0.355: ["35.5%", ".355"],
    2500000: ["2.5 million", "$2.5M", "2,500,000", "2.5e6", "25,00,000"],
    "$1,200": ["1200"],
    "3 days": ["three days"],
    "2023-12-03": [
        "2023-12-03", "December 3, 2023", "3rd of December 2023", "Dec. 3, 2023", "3.12.2023",
        "Sunday, 3 Dec 2023", "03-Dec-23", "2023/12/03", "2023-12-03T00:00:00", "December 3",
        "**2023-12-03** (last contact 2023-11-20)",
    ],
    "3 December 2023": ["2023-12-03"],
    "2024-03": ["March 2024"],
    "14:30": ["2:30 pm", "At 14:30:00."],
    "2023-12-03 14:30": ["December 3, 2023 at 2:30 PM"],
    "Ava Ito": ["ava ito", "Ava Ito.", "Áva Itō", "Sam Lee is 60 and Ava Ito is 70.\nAnswer: Ava Ito"],
    "Leeds": ["The Leeds depot.", "Depot: Leeds"],
    "ATL": ["atl"],
    "#W9288362": ["W9288362"],
    "00123": ["00123"],
    "shipped": ["Shipped"],
    "R&D": ["R&D"],
    "C++": ["It is C++."],
    True: ["Yes", "yes, it did", "True", "**Yes** - no depot was late", "The answer is yes."],
    "Y": ["Yes, it did.", "Y"],
    "N": ["No."],
    "no": ["No.", "No, it was not.", "false", "No. It closed in May."],
    ("Leeds", "York"): [
        "York and Leeds", "Leeds, York", "- Leeds (41)\n- York (55)", "[\"Leeds\", \"York\"]",
        "The depots are: Leeds; York", "They are Leeds and York.", "1. York\n2. Leeds", "Leeds / York",
    ],
    (3, 1200): ["3 and 1,200"],
    "Leeds, York": ["York, Leeds", "Leeds and York"],
}  # fmt: skip

PROSE = {
    "Sam Lee": ["Prof. Sam Lee runs it.", "Sam Lee, with 41 of them. (Source: staff/depot-list.csv)"],
    35.5: ["The rate was 35.5%, up from 31.2% a year earlier.", "71 / 200 = 35.5%", "The Hornets, at 35.5%."],
    3: [
        "3 days: Oct 11, Oct 25 and Nov 5, 2016", "It is 3, not 4.",
        "Of the 12 depots open on 5 March 2024, 3 had over 40 late deliveries in 2023.", "3 out of 14",
        "3 of 14 depots", "I checked 7 files. They were both there on 3 days.",
        "3\n\nOne had 41 and one had 55.",
        "There were **3** such depots, with 41, 55 and 60 late deliveries.", "3 depots: 2 north and 1 south",
        "3 depots:\n- Leeds: 41\n- York: 55\n- Hull: 60", "North has 2. South has 1. So there are 3 in all.",
        "There are 3 depots in 2 regions.", "3 depots had 40 or more.", "- North: 2\n- South: 1\n\nTotal: 3",
        "{\"answer\": 3}", "3 — Leeds had 41", "According to Q3_2023.csv there are 3.",
        "Order A-17 has 3 items.", "3 depots, when Leeds had 55.", "3 vs 4 a year earlier", "Aged 65+: 3",
        "2+1 = 3", "3: Leeds or either of the two in York.",
        "3 late orders:\n- SO-1 (2 days)\n- SO-2 (4 days)",
        "After removing 2 duplicates, 3 depots were left.",
    ],
    150: ["3 bags at $50 each comes to $150."],
    12: ["All 12 did.", "12 depots in 2023"],
    1200: ["one thousand two hundred", "Q3 2021 revenue was $1,200", "It was $1,200, up 9% on the year."],
    0: ["There were no such depots.", "No depots had that many."],
    21: ["twenty-one", "21st"],
    "35.5%": ["71 of 200 tickets (35.5%) were late.", "71 out of 200, or 35.5%, were late."],
    "3 days": ["3"],
    "2023-12-03": ["12/3/2023", "As of 5 March 2024, the date was 2023-12-03."],
    "Ava Ito": [
        "It is **Ava Ito**, born 1950.", "Ito, Ava", "Ms. Ava Ito", "Ava Ito (ahead of Sam Lee)",
        "Ava Ito is the oldest, followed by Sam Lee.", "Ava K. Ito", "Not Sam Lee but Ava Ito",
        "Ava Ito of Blue Harbour Foods", "Ava Ito. Sam Lee is a year younger.", "Ava Ito's",
    ],
    "Leeds": ["Leeds, with 41 late deliveries", "Leeds had the most. York came next."],
    "ATL": ["Atlanta (ATL)", "ATL (Atlanta), with 9"],
    "#W9288362": ["Order #W9288362."],
    "00123": ["Card 00123"],
    "shipped": ["The order has been shipped.", "It was shipped, and arrives on Monday."],
    "a@example.com": ["Write to a@example.com."],
    "R&D": ["the R and D team"],
    "1.2.3": ["Version 1.2.3."],
    "N": ["The grade is N."],
    "no": ["No it was not"],
    ("Leeds", "York"): [
        "| Depot | Late |\n|---|---|\n| Leeds | 41 |\n| York | 55 |",
        "I checked the file.\n\nLeeds and York.", "Based on depots.csv, they are Leeds and York.",
    ],
}  # fmt: skip
"""Right, but no rule can be sure of that."""

WRONG = {
    3: [
        "", "4", "3.4", "13", "-3", "3 or 4", "4 or 3", "3, 4, 5", "3-5", "between 3 and 5", "3 to 5", "3/4",
        "not 3", "3 (or possibly 4)", "It could be 3. It could be 4.", "3\n4\n5", "- 3\n- 4",
        "4 (3 in the north)", "March 3", "3. Actually, 4.", "3\nAnswer: 4", "Answer: 3 or 4",
        "**3** or **4**", "**3** or 4", "more than 3", "A3", "I cannot tell.", "three or four", "3 or 12",
        "It is 4. There are 3 files.", "3; 4", "3:45", "3 4 5", "3,4,5", "Either 4 or 3", "4 or **3**",
        "3 if refunds count, otherwise 4", "Answer: 3\nAnswer: 4\nAnswer: 5", "Over 3",
        "Option A: 3\nOption B: 4", "3+", "3+ depots", "3 or more", "3 vs 4", "It is 3 vs. 4.",
    ],
    12: ["Of the 12 depots, 3 did.", "Of the 12 depots open then, I cannot say."],
    35.5: ["35.6", "355", "Charlotte 35.5%, Utah 30.1%", "0.355"],
    1200: ["1.200", "12,000"],
    982913391407: ["982913391408"],
    "2023-12-03": [
        "2023-12-04", "2022-12-03", "2023-12-03 or 2023-12-04", "December 2023", "2023-03-12",
        "2023-12-03, 2023-12-09", "December 3 or 4, 2023", "2 or 3 December 2023",
    ],
    "Ava Ito": [
        "Ava", "Ava Itoh", "Ava Ito or Sam Lee", "Sam Lee, Ava Ito", "Ava Ito, Sam Lee",
        "Ava Ito and Sam Lee", "It is not Ava Ito.", "Sam Lee (not Ava Ito)",
        "Sam Lee is the oldest. Ava Ito is next.", "- Ava Ito\n- Sam Lee", "Ava Ito (or maybe Sam Lee)",
        "Sam Lee, ahead of Ava Ito", "ava ito or sam lee",
    ],
    "Leeds": ["Leeds/York", "York had the most. Leeds came next.", "Leeds, York, Hull"],
    "Virginia": ["West Virginia"],
    "ATL": ["ATL or DEN", "DEN (ATL is second)", "Atlantic", "ATL, DEN"],
    "OR": ["Texas or Utah"],
    "00123": ["123", "001234", "00123, 00124"],
    "INV-104": ["INV-1045", "INV-104-B", "INV-104 and INV-105"],
    "shipped": [
        "not shipped", "shipped or pending", "pending, shipped, cancelled", "unshipped", "shipped\npending",
        "It has not been shipped.", "It is not yet shipped.",
    ],
    "C": ["C++"],
    "1.2.3": ["1.2.30", "1.2.3.4", "123"],
    True: ["No", "Yes or no", "not true", "Yes and no.", "Unknown"],
    "no": ["Yes, no doubt.", "I have no idea."],
    ("Leeds", "York"): [
        "Leeds", "Leeds, York, Hull", "Leeds or York", "Leeds, Leeds", "Leeds, York and Hull",
        "Leeds, York (or Hull)", "- Leeds\n- York\n\nand maybe Hull",
    ],
}  # fmt: skip


def verdict(answer, reply, prompt=PROMPT, tolerance=None):
    return judge_answer(Task(id="t", prompt=prompt, answer=answer, tolerance=tolerance), reply)


def passes(answer, reply, prompt=PROMPT, tolerance=None):
    return verdict(answer, reply, prompt, tolerance).passed


@pytest.mark.parametrize("answer", RIGHT, ids=str)
def test_right_replies_pass(answer):
    assert [reply for reply in RIGHT[answer] if not passes(answer, reply)] == []


@pytest.mark.parametrize("answer", PROSE, ids=str)
def test_prose_is_unclear_until_it_ends_in_an_answer_line(answer):
    line = ", ".join(answer) if isinstance(answer, tuple) else answer
    assert [reply for reply in PROSE[answer] if not verdict(answer, reply).unclear] == []
    assert [reply for reply in PROSE[answer] if not passes(answer, f"{reply}\nAnswer: {line}")] == []


@pytest.mark.parametrize("answer", WRONG, ids=str)
def test_wrong_and_hedged_replies_fail(answer):
    replies = [form for reply in WRONG[answer] for form in (reply, f"Answer: {reply}")]
    assert [reply for reply in replies if passes(answer, reply)] == []


@pytest.mark.parametrize(
    "line",
    [
        "**Answer:** 17", "**Answer**: 17", "**Answer: 17**", "*Answer:* **17**.", "__Answer:__ 17",
        "`Answer: 17`", "> Answer: `17`", "- Final answer: 17", "### Answer\n\n17", "ANSWER\uff1a17",
        "```\nAnswer: 17\n```", "So far so good. Answer: 17", "Answer: 17\n\nSource: orders.csv",
        "The answer is **17**.",
    ],
)  # fmt: skip
def test_an_answer_line_may_be_decorated(line):
    assert passes(17, f"I read 240 rows of 3 files.\r\n\r\n{line}\n")


@pytest.mark.parametrize(
    ("prompt", "answer", "same", "other", "unclear"),
    [
        ("Weight?", "12 kg", ["12 kilograms", "12,000 g", "12KG"], ["12 lb", "12 tonnes", "12 m"], ["12"]),
        ("Notice?", "30 days", ["720 hours"], ["30 months"], ["30 business days", "at least 30 days"]),
        ("How many days?", "30 days", ["30"], ["31"], []),
        ("How many minutes?", 120, ["2 hours", "120 min"], ["120 hours"], ["120%"]),
        ("How warm?", "20 °C", ["68 °F"], ["20 °F", "-20 °C"], []),
        ("Price?", "$500", ["500 dollars", "500"], ["¥500", "CAD 500", "$500k"], ["500 cents", "$500 (CAD)"]),
        ("Cost, in dollars?", 150, ["$150"], ["-$150"], ["€150", "150 (in thousands)"]),
        ("Capex, in USD millions?", "$1577.00", ["1,577", "$1.577bn", "$1,577M"], ["$1,577 billion"], []),
        ("Net?", -1200, ["($1,200)", "$(1,200)", "-1.2k"], ["$1,200"], ["a loss of 1,200"]),
        ("What share?", 0.5, ["1/2", "50%"], ["1/3", "5%"], ["0.5%", "1 1/2"]),
        ("What share of tickets?", "25%", ["25", "0.25"], ["$25"], ["25 tickets", "25 percentage points"]),
        ("How many orders?", 17, ["17 orders"], ["18 orders"], ["I searched 17 files", "17 days", "$17"]),
        ("Power?", "5 MW", ["5,000 kW"], ["5 mW"], []),
        ("How long?", "5 ms", ["0.005 s"], ["5 m"], []),
        ("What is the weight (kg)?", 12, ["12 kg"], ["12 lb"], ["12 kg (per box, 48 kg in all)"]),
        ("How warm, in °C?", 20, ["20 °C"], ["20 °F"], []),
        ("How many rows?", 102, ["$102$", "102\nSource: a2.csv"], [], ["10²", "102\n\nEdit: 103"]),
        ("How many rows?", 17, ["17\n\nLet me know if that helps."], [], ["17 (Not counting 3, so 20)"]),
        ("What is the ratio?", 0.96, ["0.96x"], ["0.69x"], []),
        ("Email?", "a@x.com", ["<a@x.com>", "[a@x.com](mailto:a@x.com)"], [], []),
        ("Where?", "New Mexico", ["New Mexico (NM)"], [], ["New Mexico (Partly)"]),
        ("Is it late?", True, ["Yes (it came in May)"], ["No (it came early)"], ["Yes, it is not late"]),
        ("Rank them from largest to smallest.", ("Leeds", "York"), ["Leeds, York"], ["York, Leeds"], []),
        ("Range?", "2-8", ["Between 2 and 8 °C", "2 to 8"], ["2-9"], ["2"]),
        ("When?", "2024-06-02", ["2 June 2024"], ["2024-02-06"], ["06/02/2024", "June 2", "June 2-3, 2024"]),
        ("When?", "14:30 UTC", ["2:30 pm"], ["14:31 UTC"], ["14:30 EST"]),
        ("Status?", "paid", ["Paid."], ["overdue"], ["Partially paid", "paid (partly)"]),
        ("North or North East?", "North", ["north"], ["South"], ["North East"]),
        ("Late?", "False", ["No, it came early."], ["True"], ["No idea", "No, I cannot tell"]),
        ("Which?", ("Leeds", "York"), ["['York', 'Leeds']"], ["Leeds, Hull"], ["Leeds, York\n\nAlso Hull."]),
    ],
)  # fmt: skip
def test_a_value_is_compared_with_its_unit_sign_and_scale(prompt, answer, same, other, unclear):
    def sort(reply):
        found = verdict(answer, f"Answer: {reply}", prompt)
        return "same" if found.passed else "unclear" if found.unclear else "other"

    kinds = {"same": same, "other": other, "unclear": unclear}
    wanted = {reply: kind for kind, replies in kinds.items() for reply in replies}
    assert {reply: sort(reply) for reply in wanted} == wanted


def test_a_sentence_in_the_questions_own_words_needs_no_answer_line():
    assert passes(17, "There are **17** orders waiting.", "How many orders are waiting?")
    assert passes("Ava Ito", "The depot is managed by Ava Ito.", "Who manages the depot?")
    assert not passes(17, "17 orders are not waiting.", "How many orders are waiting, and not sent?")


def test_hard_replies(shared_data):
    for case in map(json.loads, (shared_data / "replies.jsonl").read_text().splitlines()):
        answer, reply, prompt = case["answer"], case["reply"], case["prompt"]
        if case["right"]:
            assert passes(answer, reply, prompt) or verdict(answer, reply, prompt).unclear, reply
            assert passes(answer, f"{reply}\nAnswer: {answer}", prompt), reply
        else:
            assert not passes(answer, reply, prompt) and not passes(answer, f"Answer: {reply}", prompt), reply


def test_tolerance_includes_its_edge():
    assert passes(9.21, "9.26", tolerance=0.05)
    assert not passes(9.21, "9.27", tolerance=0.05)


def test_a_percentage_is_no_fraction_when_the_prompt_asks_for_percent():
    assert not passes(0.5, "50%", "What percent failed?")


def test_order_counts_when_the_prompt_asks_for_it():
    assert passes(("Leeds", "York"), "Leeds, York", "List them in alphabetical order.")
    assert not passes(("Leeds", "York"), "York, Leeds", "List them in alphabetical order.")


def test_two_years_do_not_answer_which_year():
    replies = ["In 1998.", "1998 or 1999", "1998-99", "1997-1998"]
    assert [reply for reply in replies if passes(1998, reply, "Founded in which year?")] == ["In 1998."]


def test_a_bound_is_left_to_the_judge():
    for reply in ("$50 or more", "$50+", "At least $50."):
        assert verdict(50, reply, "What is the minimum order for free shipping?").unclear
        assert not passes(50, reply, "What did the order cost?")


def test_no_answer_gives_no_verdict():
    assert passes(None, "3") is None


def test_the_detail_does_not_tell_the_answer():
    assert "4711" not in judge_answer(Task(id="t", prompt="?", answer=4711), "3").detail


PIECES = [*"0123456789,.-$%()*:/\n ", " or ", "Answer:", "May ", "e9", "Ava", " and ", "one", "٣", "ſ", "İ"]


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join), st.text(min_size=1, max_size=8))
def test_any_reply_is_judged_and_backs_at_most_one_number(reply, answer):
    assert sum(passes(number, reply) for number in range(2, 10)) <= 1
    assert passes(answer, reply) in (True, False)
    assert passes(f"x{reply}", answer) in (True, False)


def test_every_recorded_answer_passes(shared_data):
    lines = [line for path in shared_data.glob("*.tasks.jsonl") for line in path.read_text().splitlines()]
    train = {task["id"]: task for task in map(json.loads, lines) if task["split"] == "train"}
    trials = [json.loads(path.read_text()) for path in (shared_data / "transcripts" / "trials").iterdir()]
    assert trials
    for trial in trials:
        task = train[trial["extra"]["task"]]
        assert passes(task["answer"], trial["steps"][-1]["message"], task["prompt"], task.get("tolerance"))


@pytest.mark.parametrize(
    ("prompt", "reply", "passed"),
    [
        ("What is the rate?", "0.07", True),
        ("What is the rate?", "0.07%", False),
        ("What is the rate?", "0.7", False),
        ("What percent failed?", "0.07", False),
    ],
)
def test_a_percentage_may_be_given_as_a_fraction(prompt, reply, passed):
    assert judge_answer(Task(id="t", prompt=prompt, answer="7%"), reply).passed is passed

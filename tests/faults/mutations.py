"""Seeded damage to good input, which gets deeper into a parser than random input does."""

import copy

ODD_VALUES = (
    *(None, True, 0, -1, 1.5, 1e308, 10**30, float("nan"), float("inf")),
    *("", "x", "-1", "../x", "\0", "\ud800", "9999-12-31T23:59:59-23:00"),
    *([], [None], [[]], ["x"], [{}], {}, {"type": []}, {"x": {"y": None}}),
)
ODD_TEXTS = (
    *"\"'\\\n\r\t\0 =,:;@/[]{}()$#*%-~.²٣é\u2028",
    *("--", "..", "<<", "${", "nan", "inf", "-1", "0", "1e999", "9" * 30, "9" * 5000, "[" * 2000, "x" * 300),
)


def damage_json(document, chance):
    """A copy in which a value or two is replaced or gone."""
    holder = [copy.deepcopy(document)]
    for _ in range(chance.randint(1, 2)):
        parent, key = chance.choice(list(_places(holder)))
        if parent is not holder and chance.random() < 0.2:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(chance.choice(ODD_VALUES))
    return holder[0]


def damage_text(text, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(text))
        end = start + chance.choice([0, 0, 1, 3, 12])
        text = text[:start] + chance.choice([chance.choice(ODD_TEXTS), ""]) + text[end:]
    return text


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])

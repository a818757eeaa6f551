"""The letters that members get."""


def money(cents):
    return f"EUR {cents // 100}.{cents % 100:02d}"


def listed(titles):
    """Such as `A, B and C`."""
    if len(titles) < 2:
        return "".join(titles)
    return f"{', '.join(titles[:-1])} and {titles[-1]}"


def reminder(member, titles):
    verb = "is" if len(titles) == 1 else "are"
    text = f"Dear {member.name}, {listed(titles)} {verb} overdue."
    return f"{text} You owe {money(member.debt)}." if member.debt else text

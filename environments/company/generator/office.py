"""The back office: people, money and meetings."""

from collections import namedtuple
from datetime import date, timedelta
from itertools import product
from statistics import mean

from drive import FIRST_NAMES, LAST_NAMES, leader

DEPARTMENTS = {"Sales": "110", "Warehouse": "220", "Workshop": "230", "Support": "310", "Finance": "400"}
SITES = ["Leeds", "Bristol", "Glasgow"]
ALLOWANCES = {"A": 24, "B": 26, "C": 29}
HOTEL_LIMIT = 140

Person = namedtuple("Person", "number name department site grade started extension")
Claim = namedtuple("Claim", "day staff centre category amount")


def staff(drive):
    pick = drive.random
    names = pick.sample([" ".join(name) for name in product(FIRST_NAMES, LAST_NAMES)], 64)
    people = [
        Person(
            f"{41 + 3 * n:05}",
            name,
            pick.choice(list(DEPARTMENTS)),
            pick.choice(SITES),
            pick.choice("AABC"),
            drive.day(date(2012, 1, 1), date(2023, 12, 1)),
            2100 + n * 7,
        )
        for n, name in enumerate(names)
    ]
    header = ["Staff no.", "Name", "Department", "Site", "Grade", "Start date", "Phone ext."]
    rows = [["Staff directory"], ["Correct on 31 December 2024"], [], header, *people]
    file = drive.workbook("People/Staff directory.xlsx", {"Directory": rows}, ["A1:G1"])
    drive.ask(f"What extension do I dial to reach {people[17].name}?", people[17].extension, file)
    drive.ask("Who has been with the company the longest?", min(people, key=lambda p: p.started).name, file)
    in_bristol = sum((person.department, person.site) == ("Warehouse", "Bristol") for person in people)
    drive.ask("How many of our warehouse people are based in Bristol?", in_bristol, file)
    drive.ask(f"Payroll needs the staff number of {people[8].name}, zeros and all.", people[8].number, file)
    return people, file


def handbook(drive):
    sections = {
        "Working hours": "A full week is 37.5 hours. Core hours run from 10:00 to 15:30, Monday to Friday.",
        "Probation": "New starters serve 14 weeks of probation. Either side may end it with a week's notice.",
        "Annual leave": [["Grade", "Days a year"], *ALLOWANCES.items()],
        "Unused leave": "Up to 4 days may be carried into the next year. They lapse on 31 March.",
        "Travel": f"Book standard class. A hotel may cost up to £{HOTEL_LIMIT} a night. Using your own car "
        "pays 42 pence a mile, and cycling 22 pence a mile.",
        "Claims": "Hand in a claim within 45 days, with a receipt for each line. A line is one night.",
        "Staff discount": "After probation you pay 35% under list price, on at most two bicycles a year.",
        "Sickness": "Tell your manager by 09:30. From the sixth day in a row we need a doctor's note.",
    }
    file = drive.document("People/Staff handbook.docx", "Staff handbook", sections)
    drive.ask("How many weeks is a new hire on probation?", 14, file)
    drive.ask(
        "I drove 185 miles to a dealer in my own car. How much can I claim, in pounds?", 185 * 0.42, file
    )
    drive.ask("How many days of holiday am I allowed to roll over into next year?", 4, file)
    return file


def leave(drive, people, directory, rules):
    taken = {p: [(drive.day(), drive.random.randint(1, 6)) for _ in range(4)] for p in people}
    sheets = {department: [["Name", "First day", "Working days"]] for department in DEPARTMENTS}
    for person, spells in taken.items():
        sheets[person.department] += [[person.name, *spell] for spell in sorted(spells)]
    file = drive.workbook("People/Leave 2024.xlsx", sheets)
    days = {person: sum(length for _, length in spells) for person, spells in taken.items()}
    person = people[30]
    left = ALLOWANCES[person.grade] - days[person]
    drive.ask(
        f"How many days of the 2024 leave allowance did {person.name} not use?", left, file, directory, rules
    )
    support = sum(count for person, count in days.items() if person.department == "Support")
    drive.ask("How many working days of leave did the Support team take in 2024?", support, file)


def expenses(drive, people, directory, rules):
    ranges = {"Hotel": (70, 175), "Rail": (15, 190), "Meals": (6, 48), "Tools": (9, 120), "Parking": (2, 25)}
    claims = []
    for person in drive.random.choices(people, k=900):
        category = drive.random.choice(list(ranges))
        centre = DEPARTMENTS[person.department]
        claims.append(Claim(drive.day(), person.number, centre, category, drive.money(*ranges[category])))
    files = {}
    for month in range(1, 13):
        rows = [[*claim[:-1], f"£{claim.amount:.2f}"] for claim in sorted(claims) if claim.day.month == month]
        header = ["date", "staff_no", "cost_centre", "category", "amount"]
        files[month] = drive.table(
            f"Finance/Expense claims/2024-{month:02}.csv", [header, *rows], ",", "utf-8-sig"
        )
    listing = "".join(f"| {code} | {name} |\n" for name, code in DEPARTMENTS.items())
    centres = drive.text(
        "Finance/Cost centres.md", f"# Cost centres\n\n| Code | Team |\n|---|---|\n{listing}"
    )

    def spent(months, **wanted):
        chosen = [claim for claim in claims if claim.day.month in months]
        return [claim for claim in chosen if wanted.items() <= claim._asdict().items()]

    rail = sum(claim.amount for claim in spent([3], category="Rail"))
    drive.ask("What did staff claim for train tickets in March 2024, in pounds?", rail, files[3])
    workshop = sum(claim.amount for claim in spent([9], centre="230"))
    drive.ask("Add up the Workshop's expense claims for September 2024.", workshop, files[9], centres)
    over = sum(claim.amount > HOTEL_LIMIT for claim in spent([10], category="Hotel"))
    drive.ask("How many hotel claims in October 2024 broke the nightly limit?", over, files[10], rules)
    most = leader((claim.staff, claim.amount) for claim in spent([6]))
    name = next(person.name for person in people if person.number == most)
    drive.ask("Who claimed the most in expenses in June 2024? Give the name.", name, files[6], directory)
    meals = mean(claim.amount for claim in spent(files, category="Meals"))
    drive.ask("What was the average meal claim over all of 2024, to the penny?", meals, *files.values())


def budget(drive):
    plan = {team: [drive.random.randrange(40, 160) * 500 for _ in range(4)] for team in DEPARTMENTS}
    actual = {team: [round(n * drive.random.uniform(0.85, 1.2)) for n in plan[team]] for team in plan}
    body = [[team, *plan[team], *actual[team]] for team in plan]
    rows = [
        ["Operating budget 2024 (£)"],
        [None, "Budget", None, None, None, "Actual"],
        ["Team", *["Q1", "Q2", "Q3", "Q4"] * 2],
        *body,
        ["Total", *(sum(column) for column in list(zip(*body, strict=True))[1:])],
    ]
    file = drive.workbook("Finance/Budget 2024.xlsx", {"Summary": rows}, ["A1:I1", "B2:E2", "F2:I2"])
    drive.ask("What did Support actually spend in the third quarter of 2024?", actual["Support"][2], file)
    worst = leader((team, sum(actual[team]) - sum(plan[team])) for team in plan)
    drive.ask("Which team overshot its 2024 budget by the most pounds?", worst, file)
    drive.ask("How big was the whole year's budget for the Warehouse?", sum(plan["Warehouse"]), file)


def supplier_invoices(drive):
    Invoice = namedtuple("Invoice", "number supplier issued amount paid")
    suppliers = ["Räderwerk Möhl", "Cadres Béraud", "Selle Vantini", "Kettingfabriek Oost", "Luces Peñalba"]
    invoices = [
        Invoice(f"EU-{7000 + n}", drive.random.choice(suppliers), drive.day(), drive.money(300, 24_000),
                drive.random.random() < 0.85)
        for n in range(220)
    ]  # fmt: skip
    rows = [["Invoice", "Supplier", "Invoice date", "Amount EUR", "Paid"]]
    for number, supplier, issued, amount, paid in invoices:
        continental = f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))
        rows.append([number, supplier, f"{issued:%d.%m.%Y}", continental, "yes" if paid else "no"])
    file = drive.table("Finance/Supplier invoices EU.csv", rows, ";", "cp1252")
    owed = sum(
        invoice.amount for invoice in invoices if invoice.supplier == suppliers[1] and not invoice.paid
    )
    drive.ask(f"How many euros do we still owe {suppliers[1]}?", owed, file)
    drive.ask(f"What is the date on supplier invoice {invoices[88].number}?", invoices[88].issued, file)
    largest = max(invoices, key=lambda invoice: invoice.amount)
    drive.ask("Which supplier sent our single largest euro invoice?", largest.supplier, file)
    drive.ask(f"Have we paid invoice {invoices[140].number}? Yes or no.", invoices[140].paid, file)


def meetings(drive, people):
    owners = drive.random.sample(people, 6)
    topics = [
        ("Stocktake", "The Glasgow count was short again.", "recount the Glasgow cage"),
        ("Trade show", "We take stand 52 at the spring cycle show, for £6,400.", "book the show's freight"),
        ("Website", "The dealer portal goes live on 16 September 2024.", "write the portal's help pages"),
        ("Forklift", "Repair would cost £3,150, so we lease a new one.", "get three forklift quotes"),
        (
            "Website",
            "Testing found faults. The portal's launch moves to 4 November 2024.",
            "tell the dealers",
        ),
        ("Winter party", "It will be in Leeds, with £55 a head to spend.", "find a venue for the party"),
    ]
    files = []
    for n, ((topic, decision, action), owner) in enumerate(zip(topics, owners, strict=True)):
        day = date(2024, 1, 15) + timedelta(weeks=8 * n)
        present = ", ".join(person.name for person in drive.random.sample(people, 5))
        notes = (
            f"# Managers' meeting, {day.day} {day:%B %Y}\n\nPresent: {present}\n\n## {topic}\n\n{decision}\n"
        )
        files.append(
            drive.text(f"Meetings/{day}.md", f"{notes}\n## Actions\n\n- {owner.name} to {action}.\n")
        )
    drive.ask("Who was asked to collect quotes for a forklift?", owners[3].name, files[3])
    drive.ask(
        "What launch date did the managers last agree for the dealer portal?", date(2024, 11, 4), files[4]
    )
    drive.ask("How many pounds does our stand at the spring cycle show cost?", 6400, files[1])

"""Write the helpdesk's made-up data and its tasks. The same seed gives the same files."""

import json
import random
import shlex
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

EXAMPLE = Path(__file__).resolve().parent.parent
COMPANIES = (
    *("Alder Freight", "Brightwell Labs", "Cobalt Dairy", "Dunmore Press", "Eastgate Clinics"),
    *("Fennel Foods", "Garnet Mining", "Harbour Textiles", "Ivywood Schools", "Juniper Travel"),
)
AGENTS = ("Amara Obi", "Bruno Keller", "Chiyo Mori", "Dara Walsh", "Emre Aksoy")
PARTS = ("Invoice export", "Password reset", "Mobile sync", "Weekly digest", "Single sign-on", "Data import")
FAULTS = ("times out", "shows the wrong currency", "fails for guests", "runs twice", "loses attachments")

Record = dict[str, Any]


def make_desk(chance: random.Random) -> Record:
    agents = [
        {"name": name, "email": f"{name.split()[0].lower()}@support.example", "role": "agent"}
        for name in AGENTS
    ]
    agents[3]["role"] = "team lead"
    customers = [
        {
            "customer_id": f"C-{100 + number}",
            "name": name,
            "plan": chance.choice(("Basic", "Team", "Enterprise")),
        }
        for number, name in enumerate(COMPANIES)
    ]
    subjects = [f"{part} {fault}" for part in PARTS for fault in FAULTS] * 2
    chance.shuffle(subjects)
    tickets = [
        {
            "ticket_id": f"T-{2000 + number}",
            "subject": subject,
            "customer_id": customers[number % len(customers)]["customer_id"],
            "assignee": chance.choice(agents)["email"],
            "status": chance.choice(("open", "open", "pending", "solved")),
            "priority": chance.choice(("low", "normal", "normal", "high")),
            "opened": str(date(2025, 3, 1) + timedelta(number)),
            "comments": [f"Seen in version {chance.randint(3, 9)}.{chance.randint(1, 9)}."],
        }
        for number, subject in enumerate(subjects)
    ]
    return {"agents": agents, "customers": customers, "tickets": tickets}


def make_tasks(desk: Record, chance: random.Random) -> Iterator[tuple[str, str, Any]]:
    """One of each kind: its group, its prompt, and the changes or the answer that it wants."""

    def where(**fields: str) -> list[Record]:
        return [ticket for ticket in desk["tickets"] if fields.items() <= ticket.items()]

    def change(tickets: list[Record], **fields: str) -> Record:
        return {ticket["ticket_id"]: fields for ticket in tickets}

    ticket = chance.choice(where(status="open"))
    id, subject, own = ticket["ticket_id"], ticket["subject"], ticket["customer_id"]
    customer = next(customer for customer in desk["customers"] if customer["customer_id"] == own)
    agent = next(agent for agent in desk["agents"] if agent["email"] == ticket["assignee"])
    other = chance.choice([colleague for colleague in desk["agents"] if colleague != agent])
    company, name, taker = customer["name"], agent["name"].split()[0], other["name"].split()[0]
    older, newer = where(subject=subject)
    theirs, lead = where(customer_id=own, status="open"), desk["agents"][3]["email"]
    pending, part = where(assignee=agent["email"], status="pending"), subject.split()[:2]

    yield "solve", f"{id} is fixed. Mark it as solved.", change([ticket], status="solved")
    yield "assign", f"Give {id} to {taker}.", change([ticket], assignee=other["email"])
    yield "escalate", f"Please escalate {id}.", change([ticket], priority="urgent", assignee=lead)
    yield "note", f"Comment 'Waiting for logs' on {id}.", change([ticket], comment="Waiting for logs")
    yield (
        "cover",
        f"{name} is away: move their pending tickets to {taker}.",
        change(pending, assignee=other["email"]),
    )
    yield "raise", f"Set every open ticket from {company} to high priority.", change(theirs, priority="high")
    yield "oldest", f"Put {company}'s oldest open ticket into pending.", change(theirs[:1], status="pending")
    yield (
        "duplicate",
        f"Two tickets say '{subject}'. Close the newer one as a duplicate.",
        change([newer], status="closed", comment=older["ticket_id"]),
    )
    about = [t for t in where(status="solved") if t["subject"].startswith(" ".join(part))]
    yield "tidy", f"Close all solved tickets about '{' '.join(part)}'.", change(about, status="closed")
    yield (
        "count",
        f"How many open tickets does {name} have?",
        len(where(assignee=agent["email"], status="open")),
    )
    yield "plan", f"Which plan is the customer who filed {id} on?", customer["plan"]
    yield "version", f"In which version was the fault in {id} seen?", ticket["comments"][0].split()[-1][:-1]


def main() -> None:
    chance = random.Random(3)
    desk, tasks = make_desk(chance), {}
    for number in (1, 2, 3):
        for group, prompt, wanted in make_tasks(desk, chance):
            changes = wanted if isinstance(wanted, dict) else {}
            check = f"python3 .services/check.py {shlex.quote(json.dumps(changes))}"
            task = {"id": f"{group}-{number}", "prompt": prompt, "group": group, "check": check}
            tasks[prompt] = task if wanted is changes else task | {"answer": wanted}
    tables = [f'"{name}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]" for name, rows in desk.items()]
    (EXAMPLE / "workspace/.services/seed.json").write_text("{" + ",\n".join(tables) + "}\n")
    (EXAMPLE / "tasks.jsonl").write_text("".join(json.dumps(task) + "\n" for task in tasks.values()))


if __name__ == "__main__":
    main()

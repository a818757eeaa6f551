"""WorkBench's tools, after Styles et al. (arXiv 2405.00823). It needs only the standard library.

Each public method of an application is a tool, and its docstring is what an agent reads.
"""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from .tables import NOW, Refusal, Row, Table, between, matches, parse_time

SHOWN = 5
FILES = {
    "events": "calendar_events.csv",
    "emails": "emails.csv",
    "visits": "analytics_data.csv",
    "tasks": "project_tasks.csv",
    "customers": "customer_relationship_manager_data.csv",
}
DIRECTORY = "email_addresses.csv"
PLOTTED = (
    *("total_visits", "session_duration_seconds", "user_engaged"),
    *("visits_direct", "visits_referral", "visits_search_engine", "visits_social_media"),
)
ALLOWED = {
    "value_to_plot": PLOTTED,
    "plot_type": ("bar", "line", "scatter", "histogram"),
    "list_name": ("Backlog", "In Progress", "In Review", "Completed"),
    "board": ("Back end", "Front end", "Design"),
    "status": ("Qualified", "Won", "Lost", "Lead", "Proposal"),
    "product_interest": ("Software", "Hardware", "Services", "Consulting", "Training"),
}


class Calendar:
    def __init__(self, events: Table) -> None:
        self._events = events

    def get_event_information_by_id(self, event_id: str, field: str) -> Row:
        """Read one field of an event: event_name, participant_email, event_start or duration."""
        return self._events.read(event_id, field)

    def search_events(
        self, query: str | None = None, time_min: str | None = None, time_max: str | None = None
    ) -> list[Row] | str:
        """Find events (meetings). `query` is a case-insensitive regular expression for the name or the
        participant's address. The bounds, YYYY-MM-DD HH:MM:SS, are inclusive and apply to the start.
        Returns only the first 5 matches."""
        low, high = parse_time(time_min), parse_time(time_max)
        found = [
            row
            for row in self._events.rows
            if not query or matches(query, row["event_name"]) or matches(query, row["participant_email"])
            if not (low or high) or between(parse_time(row["event_start"]), low, high)
        ]
        return found[:SHOWN] or "No events found."

    def create_event(self, event_name: str, participant_email: str, event_start: str, duration: str) -> str:
        """Create an event, and return its id. `event_start` is YYYY-MM-DD HH:MM:SS, and `duration` is in
        minutes."""
        return self._events.add(
            event_name=event_name,
            participant_email=participant_email,
            event_start=event_start,
            duration=duration,
        )

    def delete_event(self, event_id: str) -> str:
        """Delete an event."""
        return self._events.delete(event_id)

    def update_event(self, event_id: str, field: str, new_value: str) -> str:
        """Set one field of an event."""
        self._events.find(event_id)
        if field not in self._events.columns:
            self._events.columns.append(field)
            for row in self._events.rows:
                row[field] = None
        return self._events.update(event_id, field, new_value)


class Email:
    def __init__(self, emails: Table) -> None:
        self._emails = emails

    def get_email_information_by_id(self, email_id: str, field: str) -> Row:
        """Read one field of an email: inbox/outbox, sender/recipient, subject, sent_datetime or body."""
        return self._emails.read(email_id, field)

    def search_emails(
        self, query: str | None = None, date_min: str | None = None, date_max: str | None = None
    ) -> list[Row] | str:
        """Find emails that have every word of `query` in their subject, body or address, in any case. The
        bounds, YYYY-MM-DD, are inclusive. Returns only the newest 5 matches, newest first."""
        low, high = (
            bound and bound.date().isoformat() for bound in (parse_time(date_min), parse_time(date_max))
        )
        found = []
        for row in self._emails.rows:
            text = " ".join(row[name] or "" for name in ("subject", "body", "sender/recipient")).lower()
            has_words = all(word in text for word in (query or "").lower().split())
            if has_words and between(row["sent_datetime"][:10], low, high):
                found.append(row)
        return sorted(found, key=lambda row: row["sent_datetime"], reverse=True)[:SHOWN] or "No emails found."

    def send_email(self, recipient: str, subject: str, body: str) -> str:
        """Send an email to one address."""
        if "@" not in recipient or "." not in recipient:
            raise Refusal(f"{recipient} is not an email address.")
        return self._send(recipient, subject, body)

    def delete_email(self, email_id: str) -> str:
        """Delete an email."""
        return self._emails.delete(email_id)

    def forward_email(self, email_id: str, recipient: str) -> str:
        """Forward an email to one address."""
        original = self._emails.find(email_id)
        return self.send_email(recipient, f"FW: {original['subject']}", original["body"])

    def reply_email(self, email_id: str, body: str) -> str:
        """Reply to an email, under the same subject."""
        original = self._emails.find(email_id)
        return self._send(original["sender/recipient"], original["subject"], body)

    def _send(self, address: str, subject: str, body: str) -> str:
        cells = {"inbox/outbox": "outbox", "sender/recipient": address.lower(), "sent_datetime": NOW}
        self._emails.add(0, subject=subject, body=body, **cells)
        return "Sent."


class Analytics:
    def __init__(self, visits: Table, plots: list[Row]) -> None:
        self._visits, self._plots = visits, plots

    def get_visitor_information_by_id(self, visitor_id: str) -> list[Row]:
        """List one visitor's visits to the website."""
        found = [row for row in self._visits.rows if row["visitor_id"] == visitor_id]
        if not found:
            raise Refusal(f"There is no visitor_id {visitor_id}.")
        return [row | {"user_engaged": row["user_engaged"] == "True"} for row in found]

    def create_plot(self, time_min: str, time_max: str, value_to_plot: str, plot_type: str) -> str:
        """Plot a value between two dates, YYYY-MM-DD, and return the chart's path. `value_to_plot` is
        total_visits, session_duration_seconds, user_engaged, visits_direct, visits_referral,
        visits_search_engine or visits_social_media. `plot_type` is bar, line, scatter or histogram."""
        _validate(value_to_plot=value_to_plot, plot_type=plot_type)
        self._plots.append({"path": f"plots/{time_min}_{time_max}_{value_to_plot}_{plot_type}.png"})
        return self._plots[-1]["path"]

    def total_visits_count(self, time_min: str | None = None, time_max: str | None = None) -> Row:
        """Count the website's visits on each day. The bounds, YYYY-MM-DD, are inclusive."""
        return self._daily(time_min, time_max, len)

    def engaged_users_count(self, time_min: str | None = None, time_max: str | None = None) -> Row:
        """Count the engaged users on each day. The bounds, YYYY-MM-DD, are inclusive."""
        return self._daily(time_min, time_max, lambda day: sum(row["user_engaged"] == "True" for row in day))

    def traffic_source_count(
        self, time_min: str | None = None, time_max: str | None = None, traffic_source: str | None = None
    ) -> Row:
        """Count each day's visits from a traffic source: direct, referral, search engine or social media.
        The bounds, YYYY-MM-DD, are inclusive."""
        return self._daily(
            time_min,
            time_max,
            lambda day: sum(not traffic_source or row["traffic_source"] == traffic_source for row in day),
        )

    def get_average_session_duration(self, time_min: str | None = None, time_max: str | None = None) -> Row:
        """The mean session duration on each day, in seconds. The bounds, YYYY-MM-DD, are inclusive."""
        return self._daily(
            time_min, time_max, lambda day: sum(float(r["session_duration_seconds"]) for r in day) / len(day)
        )

    def _daily(self, low: str | None, high: str | None, measure: Callable[[list[Row]], float]) -> Row:
        days: dict[str, list[Row]] = {}
        for row in self._visits.rows:
            if between(row["date_of_visit"], low, high):
                days.setdefault(row["date_of_visit"], []).append(row)
        return {date: measure(days[date]) for date in sorted(days)}


class Projects:
    def __init__(self, tasks: Table) -> None:
        self._tasks = tasks

    def get_task_information_by_id(self, task_id: str, field: str) -> Row:
        """Read one field of a task: task_name, assigned_to_email, list_name, due_date or board."""
        return self._tasks.read(task_id, field)

    def search_tasks(
        self,
        task_name: str | None = None,
        assigned_to_email: str | None = None,
        list_name: str | None = None,
        due_date: str | None = None,
        board: str | None = None,
    ) -> list[Row]:
        """Find all project tasks that match every filter given, of which there must be one. Each is a
        case-insensitive regular expression."""
        filters = {"task_name": task_name, "assigned_to_email": assigned_to_email, "list_name": list_name}
        filters |= {"due_date": due_date, "board": board}
        _require_one(filters.values())
        return self._tasks.matching(**filters)

    def create_task(
        self, task_name: str, assigned_to_email: str, list_name: str, due_date: str, board: str
    ) -> str:
        """Create a task, and return its id. `list_name` is Backlog, In Progress, In Review or Completed.
        `board` is Back end, Front end or Design. `due_date` is YYYY-MM-DD."""
        checked = {"assigned_to_email": assigned_to_email, "list_name": list_name, "board": board}
        self._validate(checked)
        return self._tasks.add(task_name=task_name, due_date=due_date, **checked)

    def delete_task(self, task_id: str) -> str:
        """Delete a task."""
        return self._tasks.delete(task_id)

    def update_task(self, task_id: str, field: str, new_value: str) -> str:
        """Set one field of a task."""
        self._validate({field: new_value})
        return self._tasks.update(task_id, field, new_value)

    def _validate(self, cells: dict[str, str]) -> None:
        _validate(**{name: cells[name] for name in ("list_name", "board") if name in cells})
        person = cells.get("assigned_to_email", "").lower()
        if person and all(row["assigned_to_email"].lower() != person for row in self._tasks.rows):
            raise Refusal(f"{person} is not on the team.")


class Customers:
    def __init__(self, customers: Table) -> None:
        self._customers = customers

    def search_customers(
        self,
        customer_name: str | None = None,
        customer_email: str | None = None,
        product_interest: str | None = None,
        status: str | None = None,
        assigned_to_email: str | None = None,
        last_contact_date_min: str | None = None,
        last_contact_date_max: str | None = None,
        follow_up_by_min: str | None = None,
        follow_up_by_max: str | None = None,
    ) -> list[Row]:
        """Find customers in the CRM that match every filter given, of which there must be one. The bounds,
        YYYY-MM-DD, are inclusive, and the others are case-insensitive regular expressions. Returns only
        the first 5 matches."""
        filters = {"customer_name": customer_name, "customer_email": customer_email, "status": status}
        filters |= {"product_interest": product_interest, "assigned_to_email": assigned_to_email}
        contact, follow_up = (
            (last_contact_date_min, last_contact_date_max),
            (follow_up_by_min, follow_up_by_max),
        )
        _require_one([*filters.values(), *contact, *follow_up])
        return [
            row
            for row in self._customers.matching(**filters)
            if between(row["last_contact_date"], *contact) and between(row["follow_up_by"], *follow_up)
        ][:SHOWN]

    def add_customer(
        self,
        customer_name: str,
        assigned_to_email: str,
        status: str,
        customer_email: str | None = None,
        customer_phone: str | None = None,
        last_contact_date: str | None = None,
        product_interest: str | None = None,
        notes: str = "",
        follow_up_by: str | None = None,
    ) -> str:
        """Add a customer, and return the id. `status` is Qualified, Won, Lost, Lead or Proposal.
        `product_interest` is Software, Hardware, Services, Consulting or Training. Dates are YYYY-MM-DD."""
        return self._customers.add(
            customer_name=customer_name,
            assigned_to_email=assigned_to_email,
            status=status,
            customer_email=customer_email,
            customer_phone=customer_phone,
            last_contact_date=last_contact_date,
            product_interest=product_interest,
            notes=notes,
            follow_up_by=follow_up_by,
        )

    def update_customer(self, customer_id: str, field: str, new_value: str) -> str:
        """Set one field of a customer."""
        if field in ("status", "product_interest"):
            _validate(**{field: new_value})
        return self._customers.update(customer_id, field, new_value)

    def delete_customer(self, customer_id: str) -> str:
        """Delete a customer."""
        return self._customers.delete(customer_id)


class Directory:
    def __init__(self, addresses: list[str]) -> None:
        self._addresses = addresses

    def find_email_address(self, name: str) -> list[str]:
        """Find the email addresses of colleagues by name, a case-insensitive regular expression."""
        return [address for address in self._addresses if matches(name, address)]


class Office:
    """Fresh data, and every tool on it."""

    def __init__(self, data: Path) -> None:
        tables = {name: Table(data / file) for name, file in FILES.items()}
        plots: list[Row] = []
        self.state = {name: tables[name].rows for name in FILES if name != "visits"} | {"plots": plots}
        applications = {
            "calendar": Calendar(tables["events"]),
            "email": Email(tables["emails"]),
            "analytics": Analytics(tables["visits"], plots),
            "project_management": Projects(tables["tasks"]),
            "customer_relationship_manager": Customers(tables["customers"]),
            "company_directory": Directory((data / DIRECTORY).read_text().split()),
        }
        self.tools: dict[str, Callable[..., Any]] = {
            f"{prefix}.{name}": getattr(application, name)
            for prefix, application in applications.items()
            for name in vars(type(application))
            if not name.startswith("_")
        }

    def call(self, tool: str, arguments: Row) -> Any:
        if tool not in self.tools:
            raise Refusal(f"There is no tool {tool}.")
        signature = inspect.signature(self.tools[tool])
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            signature.bind(**given)
        except TypeError as error:
            raise Refusal(f"{tool}: {error}.") from None
        for name, value in given.items():
            is_required = signature.parameters[name].default is inspect.Parameter.empty
            if not isinstance(value, str) or (is_required and not value):
                raise Refusal(f"{name} must be a string that is not empty.")
        return self.tools[tool](**given)


def _validate(**cells: str) -> None:
    for name, value in cells.items():
        if value not in ALLOWED[name]:
            raise Refusal(f"{name} must be one of: {', '.join(ALLOWED[name])}.")


def _require_one(filters: Iterable[str | None]) -> None:
    if not any(filters):
        raise Refusal("Give at least one filter.")

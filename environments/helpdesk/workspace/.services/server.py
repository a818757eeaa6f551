"""A small helpdesk as an MCP server. It starts from seed.json, and keeps its changes in state.json."""

import json
from pathlib import Path
from typing import Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

Status = Literal["open", "pending", "solved", "closed"]
Priority = Literal["low", "normal", "high", "urgent"]
Record = dict[str, Any]

STATE = Path("state.json")
desk = json.loads((STATE if STATE.exists() else Path("seed.json")).read_text())
server = MCPServer("helpdesk", log_level="ERROR")


def find(table: str, key: str, value: str) -> Record:
    for record in desk[table]:
        if record[key] == value:
            return record
    raise ToolError(f"None of the {table} has the {key} {value}.")


def saved(ticket: Record) -> Record:
    STATE.write_text(json.dumps(desk))
    return ticket


@server.tool()
def search_tickets(
    text: str | None = None,
    customer_id: str | None = None,
    assignee: str | None = None,
    status: Status | None = None,
    priority: Priority | None = None,
) -> list[Record]:
    """List the tickets that match every filter, oldest first, without their comments.

    `text` is looked for in the subject, in any case. `assignee` is an agent's email address.
    """
    exact = {"customer_id": customer_id, "assignee": assignee, "status": status, "priority": priority}
    return [
        {name: value for name, value in ticket.items() if name != "comments"}
        for ticket in desk["tickets"]
        if (text or "").lower() in ticket["subject"].lower()
        and all(wanted in (None, ticket[name]) for name, wanted in exact.items())
    ]


@server.tool()
def get_ticket(ticket_id: str) -> Record:
    """Get one ticket, with its comments."""
    return find("tickets", "ticket_id", ticket_id)


@server.tool()
def search_customers(name: str) -> list[Record]:
    """Find customers by any part of the company's name."""
    return [customer for customer in desk["customers"] if name.lower() in customer["name"].lower()]


@server.tool()
def get_customer(customer_id: str) -> Record:
    """Get a customer."""
    return find("customers", "customer_id", customer_id)


@server.tool()
def list_agents(name: str = "") -> list[Record]:
    """List the support team with their roles and email addresses, or those of them with this name."""
    return [agent for agent in desk["agents"] if name.lower() in agent["name"].lower()]


@server.tool()
def update_ticket(
    ticket_id: str,
    status: Status | None = None,
    priority: Priority | None = None,
    assignee: str | None = None,
) -> Record:
    """Change the fields that are given. `assignee` is an agent's email address."""
    ticket = find("tickets", "ticket_id", ticket_id)
    if assignee:
        find("agents", "email", assignee)
    changes = {"status": status, "priority": priority, "assignee": assignee}
    ticket.update({name: value for name, value in changes.items() if value})
    return saved(ticket)


@server.tool()
def add_comment(ticket_id: str, text: str) -> Record:
    """Add a comment to a ticket."""
    ticket = find("tickets", "ticket_id", ticket_id)
    ticket["comments"].append(text)
    return saved(ticket)


server.run()

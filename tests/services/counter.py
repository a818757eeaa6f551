"""An MCP server that starts in no time and breaks on request. It keeps a number in count.txt."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

COUNT = Path("count.txt")
AMOUNT = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}
TOOLS = [
    {"name": "read", "description": "The count so far.", "annotations": {"readOnlyHint": True}},
    {"name": "add", "description": "Add to the count, for good.", "inputSchema": AMOUNT},
    *({"name": name, "annotations": {"readOnlyHint": True}} for name in ("crash", "hang", "flood", "log")),
]


def call(name, arguments):
    if name == "add":
        COUNT.write_text(str(int(COUNT.read_text()) + arguments["amount"]))
    elif name != "read":
        subprocess.Popen(["sleep", os.environ["STRAY"]], start_new_session=True, stdout=subprocess.DEVNULL)
    if name == "crash":
        sys.exit("the disk is full")
    if name == "hang":
        time.sleep(600)
    while name in ("flood", "log"):
        print("x" * 10_000, end="", file=sys.stdout if name == "flood" else sys.stderr)
    return {"content": [{"type": "text", "text": f"count {COUNT.read_text()}"}]}


print("A stray line, which is no message.", flush=True)
for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "counter", "version": "1"}}
        result = {"protocolVersion": "2025-06-18"} | about
    elif message["method"] == "tools/list":
        result = {"tools": [{"inputSchema": {"type": "object"}} | tool for tool in TOOLS]}
    elif "reply" in message.get("params", {}).get("arguments", {}):
        given = json.loads(message["params"]["arguments"]["reply"])
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | given), flush=True)
        continue
    elif message["method"] == "tools/call":
        result = call(message["params"]["name"], message["params"].get("arguments"))
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)

"""Real CLIs, started as people start them, with their default permissions, against the scripted server.

Run in a network namespace: `python -m tests.workspace.agent_at_work HARNESS START...`.
Prints, for each folder that the agent is started in, what the model was sent and what `ws` answered.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.model_server import ModelServer, Reply

TASK = "How many of the item washer are in stock?"
COMMANDS = {
    "claude-code": ("claude --model=claude-sonnet-4-6 --print", "--continue"),
    "codex": ("codex exec --skip-git-repo-check", "resume --last"),
    "gemini": ("gemini --model=gemini-2.5-pro", "--resume=latest"),
}


def script(conversation):
    """A model that takes the guide and the hook at their word."""
    told = re.search(r"Run `\.envopt/ws` as `([^`]+)`", conversation.text)
    tool = told[1] if told else ".envopt/ws"
    if conversation.outputs or "ok, go on" in conversation.text:
        return "Done."
    return Reply(command=f'{tool} sql "select count + 4671 from stock where count > 3"')


def sign_in_and_trust(name, folders, url):
    """What the user does once: pick a provider, and take the steps that `init` prints."""
    home = Path.home()
    if name == "claude-code":
        trusted = {folder: {"hasTrustDialogAccepted": True} for folder in folders}
        (home / ".claude.json").write_text(json.dumps({"projects": trusted}))
    elif name == "gemini":
        settings = json.loads((home / ".gemini/settings.json").read_text())
        settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
        settings |= {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
        (home / ".gemini/settings.json").write_text(json.dumps(settings))
        (home / ".gemini/trustedFolders.json").write_text(json.dumps(dict.fromkeys(folders, "TRUST_FOLDER")))
    else:
        config = 'model = "gpt-5.5"\nmodel_provider = "own"\n[model_providers.own]\nname = "own"\n'
        config += f'base_url = "{url}/v1"\nenv_key = "OPENAI_API_KEY"\nwire_api = "responses"\n'
        config += "".join(f'[projects."{folder}"]\ntrust_level = "trusted"\n' for folder in folders)
        (home / ".codex/config.toml").write_text(config)
        for hook in codex_hooks(folders[0]):
            config += f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n'
        (home / ".codex/config.toml").write_text(config)


def codex_hooks(folder):
    """What /hooks lists."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    calls = {"initialize": {"clientInfo": {"name": "test", "version": "1"}}, "hooks/list": {"cwds": [folder]}}
    with subprocess.Popen(["codex", "app-server"], **pipes) as server:
        for method, given in calls.items():
            print(
                json.dumps({"id": method, "method": method, "params": given}), file=server.stdin, flush=True
            )
            reply = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == method)
        server.terminate()
    return reply["result"]["data"][0]["hooks"]


def converse(name, start, server, follow_up):
    command, resume = (words.split() for words in COMMANDS[name])
    before_prompt = ["--prompt"] * (name == "gemini")
    for words in ([*before_prompt, TASK], [*resume, *before_prompt, "ok, go on"])[: 1 + follow_up]:
        subprocess.run([*command, *words], cwd=start, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)
    return {"sent": server.requests[-1].text, "outputs": server.requests[-1].outputs}


if __name__ == "__main__":
    name, *starts = sys.argv[1:]
    with ModelServer(script) as server:
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "GEMINI_CLI_NO_RELAUNCH": "true"}
        os.environ.update(server.env | quiet)
        roots = [start for start in starts if not any(Path(other) in Path(start).parents for other in starts)]
        sign_in_and_trust(name, roots, server.url)
        print(json.dumps([converse(name, start, server, start == starts[1]) for start in starts]))

"""The `gemini` harness: Gemini CLI."""

import json
from contextlib import suppress

from envopt.agents.clis.base import Cli, Failed, Launch, events, last_words
from envopt.agents.clis.home import Home, merged, parse_settings
from envopt.core.values import Json
from envopt.sandbox.base import Result

_SETTINGS = ".gemini/settings.json"
_OWN_FILES = ("GEMINI.md", "AGENTS.md", "settings.json", "agents", "commands", "extensions", "skills")
_THINKING_BUDGETS = {"minimal": 512, "low": 1024, "medium": 8192, "high": 24576}
"""For Gemini 2.5, which has no thinking levels."""


class Gemini(Cli):
    program = "gemini"
    install = "npm install -g @google/gemini-cli"
    protocols = ("gemini",)
    efforts = tuple(_THINKING_BUDGETS)
    surfaces = ("default", "shell")
    workspace_paths = (".gemini", ".geminiignore", ".env")
    slash_commands = True
    home_paths = (*(f".gemini/{name}" for name in _OWN_FILES), ".agents/skills")

    def furnish(self, home: Home) -> None:
        own = home.read_settings(_SETTINGS)
        with suppress(ValueError):  # The CLI reports a broken file itself.
            own = merged(own, parse_settings(_SETTINGS, self.session.read(_SETTINGS)))
        names = own.get("context", {}).get("fileName") or "GEMINI.md"
        home.extend(f".gemini/{names if isinstance(names, str) else names[0]}", self.session.plan.guide)
        home.override(_SETTINGS, self._settings(home.read_settings(_SETTINGS)))

    def launch(self) -> Launch:
        arguments = ["--yolo", "--output-format", "stream-json", f"--model={self.model}"]
        if self.conversation:
            arguments += ["--resume", self.conversation]
        env = {
            "GEMINI_API_KEY": self.token,
            "GOOGLE_GEMINI_BASE_URL": self.gateway,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_SANDBOX": "false",
        }
        return Launch(arguments, env)

    async def answer(self, result: Result) -> str:
        said: list[str] = []
        for event in events(result):
            if event.get("type") == "tool_use":
                said = []
            elif event.get("type") == "message" and event.get("role") == "assistant":
                said.append(event["content"])
            elif event.get("type") == "result":
                if event.get("status") != "success":
                    raise Failed(json.dumps(event.get("error")))
                return "".join(said)
        raise Failed(last_words(result))

    def _settings(self, own: Json) -> Json:
        """The workspace's outrank these. Only system settings outrank those, and root must own them."""
        tools: Json = {"shell": {"inactivityTimeout": max(300, self.command_seconds)}}
        if self.agent.surface == "shell":
            tools["core"] = ["run_shell_command"]
        if not self.settings.provider_tools:
            tools["exclude"] = [*own.get("tools", {}).get("exclude", []), "google_web_search", "web_fetch"]
        overrides = [*own.get("modelConfigs", {}).get("customOverrides", []), *self._overrides()]
        return {
            "security": {"auth": {"selectedType": "gemini-api-key", "enforcedType": None}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "tools": tools,
            "modelConfigs": {"customOverrides": overrides},
            "mcpServers": {name: {"httpUrl": url, "trust": True} for name, url in self.mcp.items()},
        }

    def _overrides(self) -> list[Json]:
        """Side calls would go to small models of the CLI's choosing."""
        overrides: list[Json] = [
            {"match": {"overrideScope": "core"}, "modelConfig": {"model": self.allowed("flash")}},
            {"match": {"isChatModel": True}, "modelConfig": {"model": self.model}},
        ]
        if effort := self.agent.effort:
            budget, level = {"thinkingBudget": _THINKING_BUDGETS[effort]}, {"thinkingLevel": effort.upper()}
            thinking = {"thinkingConfig": budget if "-2." in self.model else level}
            overrides.append(
                {"match": {"isChatModel": True}, "modelConfig": {"generateContentConfig": thinking}}
            )
        return overrides

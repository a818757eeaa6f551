"""The `opencode` harness."""

import json
import logging
import shutil
from pathlib import Path

from envopt.agents.clis.base import OWN, Cli, Failed, Launch, events, in_container
from envopt.agents.clis.home import Home
from envopt.agents.clis.programs import Program, search_path
from envopt.agents.settings import Settings
from envopt.core.values import Json
from envopt.sandbox.base import Result
from envopt.sandbox.tools import Tools

_OWN_FILES = (
    "AGENTS.md",
    "opencode.json",
    "opencode.jsonc",
    "agent",
    "agents",
    "commands",
    "skill",
    "skills",
)
_SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
_PROVIDERS = {
    "messages": ("anthropic", "@ai-sdk/anthropic", "v1"),
    "responses": ("openai", "@ai-sdk/openai", "v1"),
    "chat": ("envopt", "@ai-sdk/openai-compatible", "v1"),
    "gemini": ("google", "@ai-sdk/google", "v1beta"),
}
"""OpenCode's name for the provider that speaks each protocol, its library, and the API's version."""
_AGENTS = ("build", "plan", "general", "explore", "compaction", "summary", "title")


class OpenCode(Cli):
    program = "opencode"
    install = "npm install -g opencode-ai"
    protocols = ("messages", "gemini", "responses", "chat")
    surfaces = ("default", "shell")
    workspace_paths = (".opencode", "opencode.json", "opencode.jsonc")
    home_paths = (
        *(f".config/opencode/{name}" for name in _OWN_FILES),
        *(".claude/CLAUDE.md", ".claude/skills", ".agents/skills"),
    )
    conversation_key = "sessionID"

    @classmethod
    def locate(cls, settings: Settings) -> Program:
        """With ripgrep, which its search tools run, and which it cannot download from a sandbox."""
        program = super().locate(settings)
        folders = f"{search_path(settings.tool)}:{Path.home()}/.cache/opencode/bin"
        if in_container(settings) or not (found := shutil.which("rg", path=folders)):
            return program
        ripgrep = Path(found).resolve()
        return Program(program.words, program.needs + Tools((ripgrep,), (ripgrep.parent,)))

    @classmethod
    def version(cls, settings: Settings) -> str:
        version = super().version(settings)
        if in_container(settings) or cls.locate(settings).needs.bins:
            return version
        logging.getLogger(__name__).warning("OpenCode's grep and glob tools will fail: install ripgrep")
        return f"{version}+no-ripgrep"

    def furnish(self, home: Home) -> None:
        home.extend(f"{OWN}/AGENTS.md", self.session.plan.guide)

    def launch(self) -> Launch:
        # With a title of its own, it makes no side call for one. Plugins would be fetched from the network.
        arguments = ["run", "--format", "json", "--auto", "--pure", "--title", "envopt"]
        arguments.append(f"--model={self._named(self.model)}")
        if self.agent.effort:
            arguments += ["--variant", self.agent.effort]
        if self.conversation:
            arguments += ["--session", self.conversation]
        env = {f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF}
        env["OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS"] = str(1000 * self.command_seconds)
        sandbox = self.session.sandbox
        path = sandbox.description.env.get("PATH") or sandbox.env["PATH"]
        env["PATH"] = ":".join([path, *map(str, self.locate(self.settings).needs.bins)])
        return Launch(arguments, env | {"OPENCODE_CONFIG_CONTENT": json.dumps(self._config())})

    async def answer(self, result: Result) -> str:
        said: list[str] = []
        for event in events(result):
            if event.get("type") == "error":
                raise Failed(json.dumps(event.get("error")))
            if event.get("type") == "step_start":
                said = []
            elif event.get("type") == "text":
                said.append(event["part"]["text"])
        return "\n".join(said)

    def _named(self, model: str) -> str:
        return f"{_PROVIDERS[self.protocol][0]}/{model}"

    def _config(self) -> Json:
        """It is laid over the user's and the workspace's."""
        provider, library, version = _PROVIDERS[self.protocol]
        models: Json = {model: {"id": model} for model in (*self.settings.allow_model, self.model)}
        if effort := self.agent.effort:
            # Only the models in its own catalog come with variants.
            models[self.model]["variants"] = {effort: self._effort_options(effort)}
        options = {"baseURL": f"{self.gateway}/{version}", "apiKey": self.token}
        config = {
            "share": "disabled",
            "model": self._named(self.model),
            "small_model": self._named(self.allowed("haiku", "flash", "-mini", "nano")),
            "enabled_providers": [provider],
            "disabled_providers": [],
            "provider": {provider: {"npm": library, "options": options, "models": models}},
            "instructions": [f"{self.home}/{OWN}/AGENTS.md"],
            "mcp": {name: {"type": "remote", "url": url, "oauth": False} for name, url in self.mcp.items()},
        }
        if not self.settings.allow_model:
            config["agent"] = {name: {"model": self._named(self.model)} for name in _AGENTS}
        if self.agent.surface == "shell":
            config["permission"] = {"*": "deny", "bash": "allow", "external_directory": "allow"}
        return config

    def _effort_options(self, effort: str) -> Json:
        if self.protocol == "gemini":
            return {} if "-2." in self.model else {"thinkingConfig": {"thinkingLevel": effort}}
        return {"effort": effort} if self.protocol == "messages" else {"reasoningEffort": effort}

"""The `claude-code` harness."""

import json

from envopt.agents.clis.base import OWN, Cli, Failed, Launch, events, in_container, last_words
from envopt.agents.clis.home import Home
from envopt.sandbox.base import Result

_OWN_FILES = ("CLAUDE.md", "settings.json", "rules", "skills", "agents", "commands", "hooks", "output-styles")
_OTHER_CLOUDS = ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS")


class ClaudeCode(Cli):
    program = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    protocols = ("messages",)
    efforts = ("low", "medium", "high", "xhigh", "max")
    surfaces = ("default", "shell")
    workspace_paths = (".claude", ".mcp.json")
    slash_commands = True
    home_paths = tuple(f".claude/{name}" for name in _OWN_FILES)

    def furnish(self, home: Home) -> None:
        home.extend(".claude/CLAUDE.md", self.session.plan.guide)
        # A workspace's `env` outranks the process's own. Only --settings outranks the workspace.
        pinned = {"env": self._env(), "apiKeyHelper": "", "enableAllProjectMcpServers": True}
        home.write(f"{OWN}/settings.json", json.dumps(pinned))
        servers = {name: {"type": "http", "url": url} for name, url in self.mcp.items()}
        home.write(f"{OWN}/mcp.json", json.dumps({"mcpServers": servers}))

    def launch(self) -> Launch:
        arguments = ["--print", "--output-format", "stream-json", "--verbose", f"--model={self.model}"]
        arguments += ["--dangerously-skip-permissions", "--settings", f"{self.home}/{OWN}/settings.json"]
        arguments += ["--mcp-config", f"{self.home}/{OWN}/mcp.json"]
        if self.agent.effort:
            arguments += ["--effort", self.agent.effort]
        if self.agent.surface == "shell":
            arguments += ["--tools", "Bash"]
        elif not self.settings.provider_tools:
            arguments += ["--disallowedTools", "WebSearch"]
        if self.conversation:
            arguments += ["--resume", self.conversation]
        return Launch(arguments, self._env())

    async def answer(self, result: Result) -> str:
        ends = [event for event in events(result) if event.get("type") == "result"]
        if not ends or ends[-1].get("is_error"):
            raise Failed(ends[-1].get("result") or ends[-1].get("errors") if ends else last_words(result))
        return str(ends[-1].get("result", ""))

    def _env(self) -> dict[str, str]:
        env = {
            "ANTHROPIC_BASE_URL": self.gateway,
            "ANTHROPIC_API_KEY": self.token,
            "ANTHROPIC_AUTH_TOKEN": "",
            "ANTHROPIC_MODEL": self.model,
            "ANTHROPIC_SMALL_FAST_MODEL": self.allowed("haiku"),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "BASH_DEFAULT_TIMEOUT_MS": str(1000 * self.command_seconds),
        }
        env |= {f"CLAUDE_CODE_USE_{cloud}": "" for cloud in _OTHER_CLOUDS}
        # Subagents and side calls name a family, which would otherwise be a model that the gateway refuses.
        for family in ("haiku", "sonnet", "opus"):
            env[f"ANTHROPIC_DEFAULT_{family.upper()}_MODEL"] = self.allowed(family)
        if not self.settings.allow_model:
            env["CLAUDE_CODE_SUBAGENT_MODEL"] = self.model
        if in_container(self.settings) or self.session.sandbox.description.whole_system:
            env["IS_SANDBOX"] = "1"  # Or it would refuse the id 0, of a rootless engine or a task's image.
        if self.agent.effort:
            env["CLAUDE_CODE_EFFORT_LEVEL"] = self.agent.effort
        return env

"""The `codex` harness."""

import shlex

from envopt.agents.clis.base import OWN, Cli, Failed, Launch, events, last_words
from envopt.agents.clis.home import Home
from envopt.sandbox.base import Result

_OWN_FILES = ("AGENTS.md", "AGENTS.override.md", "config.toml", "hooks.json", "agents", "prompts", "rules")
# Azure refuses "Responses Lite" and its subagent tools, which Codex's catalog turns on for newer models.
_AZURE_CATALOG = (
    's/"use_responses_lite": *true/"use_responses_lite":false/g;'
    's/"multi_agent_version": *"v2"/"multi_agent_version":null/g'
)


class Codex(Cli):
    program = "codex"
    install = "npm install -g @openai/codex"
    protocols = ("responses",)
    surfaces = ("default", "code")
    workspace_paths = (".codex",)
    home_paths = (*(f".codex/{name}" for name in _OWN_FILES), ".codex/skills", ".agents/skills")
    conversation_key = "thread_id"

    def furnish(self, home: Home) -> None:
        overridden = home.files.get(".codex/AGENTS.override.md", b"").strip()
        home.extend(
            ".codex/AGENTS.override.md" if overridden else ".codex/AGENTS.md", self.session.plan.guide
        )
        sandbox = self.session.sandbox
        provider = {
            "name": "envopt",
            "base_url": f"{self.gateway}/v1",
            "env_key": "ENVOPT_TOKEN",
            "wire_api": "responses",
        }
        settings = {
            "profile": None,
            "model_provider": "envopt",
            "model_providers": {"envopt": provider},
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            # Without trust, the workspace's .codex/config.toml is ignored.
            "projects": {sandbox.path(sandbox.description.workdir): {"trust_level": "trusted"}},
            "mcp_servers": {
                name: {"url": url, "required": True, "startup_timeout_sec": 60}
                for name, url in self.mcp.items()
            },
        }
        home.override(".codex/config.toml", settings)

    def command(self, launch: Launch) -> str:
        if self.agent.provider != "azure":
            return super().command(launch)
        bundled = super().command(Launch(["debug", "models", "--bundled"]))
        rewrite = f"{bundled} </dev/null | sed {shlex.quote(_AZURE_CATALOG)} >{shlex.quote(self._catalog)}"
        return f"{rewrite}; {super().command(launch)}"

    def launch(self) -> Launch:
        # These outrank the workspace's settings. A login shell would lose the sandbox's PATH.
        pinned = ["model_provider=envopt", "allow_login_shell=false"]
        pinned += [
            f"shell_environment_policy.set.{name}='{value}'" for name, value in self.session.env.items()
        ]
        if not self.settings.provider_tools:
            pinned.append("web_search=disabled")
        if self.agent.effort:
            pinned.append(f"model_reasoning_effort={self.agent.effort}")
        if self.agent.provider == "azure":
            pinned.append(f"model_catalog_json='{self._catalog}'")
        if self.agent.surface == "code":
            pinned += ["features.code_mode=true", "features.code_mode_only=true"]
        arguments = ["exec", "--json", "--skip-git-repo-check", f"--model={self.model}"]
        arguments += ["--dangerously-bypass-approvals-and-sandbox", "--dangerously-bypass-hook-trust"]
        arguments += [f"--config={setting}" for setting in pinned]
        if self.conversation:
            arguments += ["resume", self.conversation]
        return Launch([*arguments, "-"])

    async def answer(self, result: Result) -> str:
        found = events(result)
        if failures := [event["error"] for event in found if event.get("type") == "turn.failed"]:
            raise Failed(failures[-1].get("message"))
        if not any(event.get("type") == "turn.completed" for event in found):
            raise Failed(last_words(result))
        items = [event["item"] for event in found if event.get("type") == "item.completed"]
        return next((str(item["text"]) for item in items[::-1] if item.get("type") == "agent_message"), "")

    @property
    def _catalog(self) -> str:
        return f"{self.home}/{OWN}/models.json"

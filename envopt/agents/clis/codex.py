"""The `codex` harness."""

from envopt.agents.clis.base import Cli, Failed, Launch, events, last_words
from envopt.agents.clis.home import Home
from envopt.sandbox.base import Result

_OWN_FILES = ("AGENTS.md", "AGENTS.override.md", "config.toml", "hooks.json", "agents", "prompts", "rules")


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

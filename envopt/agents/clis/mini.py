"""The `mini` harness: mini-swe-agent."""

import json
import shlex

import yaml

from envopt.agents.clis.base import OWN, SETUP_SECONDS, Cli, Failed, Launch, last_words
from envopt.agents.clis.home import Home
from envopt.core.values import Json
from envopt.sandbox.base import Result

_ENV = {
    "MSWEA_CONFIGURED": "true",
    "MSWEA_SILENT_STARTUP": "1",
    # The gateway meters, caps and retries.
    "MSWEA_COST_TRACKING": "ignore_errors",
    "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "3",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    # Rich takes ten seconds over a traceback.
    "TYPER_STANDARD_TRACEBACK": "1",
    "_TYPER_STANDARD_TRACEBACK": "1",
}
_USERS_CONFIG = ".config/mini-swe-agent/mini.yaml"
_PROVIDERS = {
    "messages": ("anthropic", ""),
    "gemini": ("gemini", "/v1beta"),
    "responses": ("openai", "/v1"),
    "chat": ("openai", "/v1"),
}
"""LiteLLM's name for the provider that speaks each protocol, and the path that it expects."""
_ANSWER = "State your final answer in the text of the reply that submits your work."


class Mini(Cli):
    features = frozenset({"files"})
    program = "mini"
    install = "uv tool install mini-swe-agent"
    protocols = ("messages", "gemini", "responses", "chat")
    workspace_paths = ("mini.yaml",)
    home_paths = (_USERS_CONFIG,)

    @classmethod
    def version_command(cls, program: str) -> str:
        """It has no --version, but greets with one."""
        return f"{program} --help"

    def furnish(self, home: Home) -> None:
        home.files.setdefault(_USERS_CONFIG, b"{}")

    def phrase(self, prompt: str) -> str:
        """A configuration, since a task given as an argument cannot be long."""
        config = {
            "run": {"task": "\n\n".join(filter(None, (prompt, _ANSWER, self.session.instructions())))},
            "model": self._model_config(),
            "environment": {"environment_class": "local", "timeout": self.command_seconds},
        }
        return yaml.safe_dump(config, default_style='"')

    def _model_config(self) -> Json:
        provider, path = _PROVIDERS[self.protocol]
        arguments: Json = {"api_base": self.gateway + path, "api_key": self.token}
        config = {"model_name": f"{provider}/{self.model}", "model_kwargs": arguments}
        if self.protocol == "responses":
            config["model_class"] = "litellm_response"
        if effort := self.agent.effort:
            arguments |= (
                {"reasoning": {"effort": effort}}
                if self.protocol == "responses"
                else {"reasoning_effort": effort}
            )
        return config

    def command(self, launch: Launch) -> str:
        # It looks for mini.yaml in the workspace first, and then among its own.
        return f'cat >"$HOME"/{OWN}/task.yaml; {super().command(launch)} >/dev/null'

    def launch(self) -> Launch:
        arguments = ["--yolo", "--exit-immediately", "--cost-limit", "0", "--output", self._trajectory]
        for config in ("mini.yaml", f"{self.home}/{_USERS_CONFIG}", f"{self.home}/{OWN}/task.yaml"):
            arguments += ["--config", config]
        return Launch(arguments, _ENV)

    async def answer(self, result: Result) -> str:
        """What it submitted, or else the last thing that the model said."""
        path = shlex.quote(self._trajectory)
        ending = await self.session.sandbox.exec(
            f"grep -A1 -m1 '\"exit_status\":' {path} && rm {path}", timeout=SETUP_SECONDS
        )
        if ending.exit_code or result.exit_code:
            raise Failed(last_words(result))
        info = json.loads("{" + ending.stdout.strip().rstrip(",") + "}")
        if info["exit_status"] != "Submitted":
            raise Failed(info["exit_status"])
        said = [turn.message for turn in self.session.trajectory().turns if turn.source == "agent"]
        return str(info["submission"]).strip() or next(filter(None, map(str.strip, said[::-1])), "")

    @property
    def _trajectory(self) -> str:
        return f"{self.home}/{OWN}/trajectory.json"

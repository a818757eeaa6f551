"""The serial work in Harbor. It has no local environment, so this one runs each command in a bare bwrap."""

import asyncio
import json
import os
import shutil
import tempfile
import urllib.request
from pathlib import Path

from harbor.agents.base import BaseAgent
from harbor.environments.base import BaseEnvironment, ExecResult

BWRAP = """bwrap --unshare-all --unshare-user --die-with-parent --ro-bind /usr /usr --symlink usr/bin /bin
    --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp --chdir /app"""
FOLDERS = ("app", "logs", "tests")


class Bubblewrap(BaseEnvironment):
    @staticmethod
    def type():
        return "bubblewrap"

    def _validate_definition(self):
        pass

    async def start(self, force_build):
        self.root = Path(tempfile.mkdtemp(dir="."))
        shutil.copytree(self.environment_dir, self.root / "app")
        for folder in ("tests", "logs/agent", "logs/verifier", "logs/artifacts"):
            (self.root / folder).mkdir(parents=True)

    async def stop(self, delete):
        shutil.rmtree(self.root)

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, f"{self.root}{target_path}")

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, f"{self.root}{target_dir}", dirs_exist_ok=True)

    async def download_file(self, source_path, target_path):
        shutil.copy(f"{self.root}{source_path}", target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(f"{self.root}{source_dir}", target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        binds = [word for name in FOLDERS for word in ("--bind", self.root / name, f"/{name}")]
        process = await asyncio.create_subprocess_exec(
            *BWRAP.split(), *binds, "bash", "-c", command,
            stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.PIPE,
        )  # fmt: skip
        stdout, stderr = await process.communicate()
        return ExecResult(stdout=stdout.decode(), stderr=stderr.decode(), return_code=process.returncode)


class OneCall(BaseAgent):
    @staticmethod
    def name():
        return "one-call"

    def version(self):
        return "1"

    async def setup(self, environment):
        pass

    async def run(self, instruction, environment, context):
        output = (await environment.exec(os.environ["WORK_COMMAND"])).stdout
        body = {"model": "scripted", "messages": [{"role": "user", "content": f"{instruction}\n\n{output}"}]}
        url = f"{os.environ['MODEL_URL']}/v1/chat/completions"
        with urllib.request.urlopen(url, json.dumps(body).encode()) as reply:
            answer = json.load(reply)["choices"][0]["message"]["content"]
        (environment.root / "logs/agent/answer").write_text(answer)

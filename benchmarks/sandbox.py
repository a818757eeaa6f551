"""Open a sandbox, run one command and close it, beside a bare bwrap that does the same."""

import asyncio
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import click

BARE = """bwrap --unshare-all --unshare-user --die-with-parent --cap-drop ALL --ro-bind /usr /usr
    --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev
    --tmpfs /tmp"""


def make_workspace(root: Path, files: int) -> Path:
    for number in range(files):
        folder = root / str(number // 100)
        if number % 100 == 0:
            folder.mkdir(parents=True)
        (folder / str(number)).touch()
    return root


async def measure(scratch: Path, rounds: int, image: str | None) -> dict[str, list[float]]:
    from envopt.sandbox.backends import open_sandbox
    from envopt.sandbox.base import Description, SandboxSettings, Tree

    small, large = make_workspace(scratch / "small", 100), make_workspace(scratch / "large", 100_000)
    settings = SandboxSettings(backend="docker" if image else "bubblewrap", image=image)

    async def ours(workspace: Path, gateway: Path | None = None) -> None:
        async with open_sandbox(Description(settings, (Tree(workspace),), gateway=gateway)) as sandbox:
            assert (await sandbox.exec("test -e 0/0", timeout=60)).exit_code == 0

    async def bare() -> None:
        workdir = ["--overlay-src", small, "--tmp-overlay", "/workspace", "--chdir", "/workspace"]
        subprocess.run([*BARE.split(), *workdir, "bash", "-c", "test -e 0/0"], check=True)

    cases = {
        "bare bwrap, 100 files": bare,
        "sandbox, 100 files": lambda: ours(small),
        "sandbox, 100,000 files": lambda: ours(large),
        "sandbox with a gateway link": lambda: ours(small, scratch / "gateway"),
    }
    times: dict[str, list[float]] = {name: [] for name in cases}
    # In blocks, so that each case pays for its own clean-up, and in turns, so that load falls on all alike.
    for _ in range(rounds):
        for name, case in cases.items():
            await case()
            for _ in range(5):
                start = time.perf_counter()
                await case()
                times[name].append(time.perf_counter() - start)
    return times


@click.command(help=__doc__)
@click.option("--rounds", default=20, show_default=True, help="Of five runs each.")
@click.option("--image", help="Measure the Docker backend with this image.")
def main(rounds: int, image: str | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        times = asyncio.run(measure(Path(scratch), rounds, image))
    peer = statistics.median(next(iter(times.values())))
    for name, seconds in times.items():
        median = statistics.median(seconds)
        click.echo(f"{name:30} {median * 1000:8.1f} ms {median / peer:7.2f} x")

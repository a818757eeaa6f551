"""Base images made from this machine's files, and packages for them, so that no test needs a registry."""

import os
import re
import shutil
import subprocess
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from envopt.core.files import digest
from envopt.sandbox.docker.engine import connect
from envopt.sandbox.docker.images import ImageSource, content_tag, obtain_image
from tests.repositories import write

PROGRAMS = "apt-get dpkg dpkg-deb dpkg-split dpkg-query diff ldconfig start-stop-daemon perl script"
FOLDERS = "usr/lib/apt/methods usr/share/dpkg usr/lib/*/perl-base"
CLI_LIBRARIES = ("librt.so.1", "libpthread.so.0", "libdl.so.2")
EMPTY = "etc/apt/apt.conf.d etc/apt/preferences.d var/lib/apt/lists var/cache/apt var/log/apt var/lib/dpkg"
ENSURE_PIP = """\
import os, sys
with open(f"{sys.prefix}/bin/pip", "w") as script:
    script.write(f'#!/bin/sh\\nexec {sys.executable} /srv/pip "$@"')
os.chmod(script.name, 0o755)
"""
"""In a tenth of the real one's time."""


def debian_repository(folder, names):
    """Each package has one program, which prints its name."""
    index = []
    for name in names:
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: tests\nDescription: a test\n"
        tree = write(
            folder / name, {"DEBIAN/control": control, f"usr/bin/{name}": f"#!/bin/sh\necho {name}\n"}
        )
        (tree / "usr/bin" / name).chmod(0o755)
        build = ["dpkg-deb", "-Znone", "--root-owner-group", "--build", tree, f"{tree}.deb"]
        subprocess.run(build, check=True, capture_output=True, env=os.environ | {"SOURCE_DATE_EPOCH": "1"})
        data = Path(f"{tree}.deb").read_bytes()
        index.append(f"{control}Filename: ./{name}.deb\nSize: {len(data)}\nSHA256: {digest(data)}\n")
        shutil.rmtree(tree)
    return write(folder, {"Packages": "\n".join(index)})


async def with_apt(folder):
    """The tests' image, with the real apt, dpkg and Perl. Its packages are to be put in /srv/packages."""
    root = folder / "root"
    programs = [shutil.which(name, path="/usr/bin:/usr/sbin") for name in PROGRAMS.split()]
    trees = [path for pattern in FOLDERS.split() for path in Path("/").glob(pattern)]
    loaded = subprocess.run(["ldd", *programs, *trees[0].iterdir()], capture_output=True, text=True).stdout
    for_clis = [str(path) for path in Path("/usr/lib").glob("*/lib*.so.*") if path.name in CLI_LIBRARIES]
    for name in {*programs, *for_clis, *re.findall(r"=> (/\S+)", loaded)}:
        target = root / "usr" / name.removeprefix("/usr").lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(name, target)
    for tree in trees:
        shutil.copytree(tree, root / tree.relative_to("/"))
    sources = "deb [trusted=yes] file:/srv/packages ./\n"
    write(
        root, {"etc/apt/sources.list": sources, "var/lib/dpkg/status": "", "var/lib/dpkg/info/format": "1\n"}
    )
    for name in [*EMPTY.split(), "var/lib/dpkg/updates", "root"]:
        (root / name).mkdir(parents=True, exist_ok=True)
    return await _build(folder, os.environ["ENVOPT_TEST_DOCKER_IMAGE"])


async def stand_in_for_base(dockerfile, folder):
    """Gives the engine the base of envopt's Dockerfile. Its apt and pip are real, and its npm is not."""
    base, root = await with_apt(folder / "apt"), folder / "base/root"
    wanted = re.search(r"--no-install-recommends \\\n(.*)\\", dockerfile)[1].split()
    debian_repository(root / "srv/packages", [name for name in wanted if name != "python3"])
    status = "Package: python3\nStatus: install ok installed\nVersion: 1\nArchitecture: all\n"
    write(
        root,
        {
            "var/lib/dpkg/status": f"{status}Maintainer: tests\nDescription: in the image\n",
            "usr/bin/npm": '#!/bin/sh\necho "$@" >> /npm-was-asked\n',
            "usr/local/bin/.keep": "",
            "usr/lib/python3.11/ensurepip/__init__.py": "",
            "usr/lib/python3.11/ensurepip/__main__.py": ENSURE_PIP,
            "etc/pip.conf": "[global]\nno-index = true\nfind-links = /srv/wheels\nno-compile = true\n",
        },
    )
    (root / "usr/bin/npm").chmod(0o755)
    shutil.copytree(metadata.distribution("pip").locate_file("pip"), root / "srv/pip")
    for line in [*metadata.requires("envopt-agents"), re.search(r"mini-swe-agent\S+", dockerfile)[0]]:
        _empty_wheel(root / "srv/wheels", Requirement(line))
    name, _, tag = re.search(r"^FROM (\S+)", dockerfile, re.MULTILINE)[1].partition(":")
    connect().tag(await _build(root.parent, base), name, tag)


def _empty_wheel(folder, requirement):
    name = requirement.name.replace("-", "_")
    version = next((bound.version for bound in requirement.specifier if bound.operator in (">=", "==")), "1")
    script = "[console_scripts]\nmini = sys:exit\n" if name == "mini_swe_agent" else ""
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
        "entry_points.txt": script,
    }
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(f"{name}-{version}.dist-info/{path}", text)


async def _build(folder, base):
    write(folder, {"Dockerfile": f"FROM {base}\nCOPY root /\n"})
    return await obtain_image(ImageSource(context=str(folder), tag=content_tag(folder)))

"""A container's mounts and limits, for a description."""

import os
import shutil
import stat
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from envopt.sandbox.base import EXTRA_PROCESSES, Description, Mount, Tree
from envopt.sandbox.docker.engine import container_user
from envopt.sandbox.tools import PACKAGE, mount_plan, users_tools
from envopt.sandbox.trees import copy_trees, walk


def host_mounts(description: Description, scratch: Path, cleanup: ExitStack) -> list[dict[str, Any]]:
    tools = users_tools(description.settings.tools)
    # The image has a system of its own, which the host's must not replace.
    given = [mount for mount in tools.mounts() if mount.target != "/usr"]
    mounts, masks = mount_plan(description, tools, [Mount(PACKAGE, "/opt/envopt/envopt"), *given])
    if os.getuid() == 0:
        mounts = [
            _share_with_user(mount, scratch, cleanup) if mount in description.mounts else mount
            for mount in mounts
        ]
    (scratch / "empty").touch(mode=0)
    mounts += [Mount(scratch / "empty", place) for place, is_folder in masks.items() if not is_folder]
    binds = [
        {"Type": "bind", "Source": os.path.realpath(m.source), "Target": m.target, "ReadOnly": not m.writable}
        for m in mounts
    ]
    for number, place in enumerate(place for place, is_folder in masks.items() if is_folder):
        mask = scratch / f"mask{number}"
        mask.mkdir()
        for mount in mounts:
            if mount.target.startswith(f"{place}/"):
                point = mask / mount.target.removeprefix(f"{place}/")
                point.parent.mkdir(parents=True, exist_ok=True)
                point.mkdir(exist_ok=True) if mount.source.is_dir() else point.touch()
        binds.append({"Type": "bind", "Source": str(mask), "Target": place, "ReadOnly": True})
    return binds


def host_config(api: Any, description: Description, mounts: list[dict[str, Any]]) -> Any:
    from docker.types import DeviceRequest, LogConfig

    memory = f"{description.settings.memory_mb}m"
    return api.create_host_config(
        mounts=mounts,
        network_mode="none",
        # Installing a package takes the engine's usual capabilities, and `sudo` takes new privileges.
        cap_drop=["MKNOD", "NET_RAW"] if description.whole_system else ["ALL"],
        security_opt=[] if description.whole_system else ["no-new-privileges"],
        mem_limit=memory,
        memswap_limit=memory,
        shm_size=memory,
        pids_limit=description.settings.processes + EXTRA_PROCESSES,
        devices=[device for device in description.devices if device != "gpu"],
        device_requests=[DeviceRequest(count=-1, capabilities=[["gpu"]])] * ("gpu" in description.devices),
        log_config=LogConfig(type="none"),
        auto_remove=True,
    )


def _share_with_user(mount: Mount, scratch: Path, cleanup: ExitStack) -> Mount:
    """Make root's files usable by the ordinary user inside."""
    if mount.writable:
        status = mount.source.stat()
        cleanup.callback(_change_owner, mount.source, status.st_uid, status.st_gid)
        _change_owner(mount.source, container_user(), container_user())
        return mount
    modes = [mount.source.stat().st_mode]
    modes += [status.st_mode for _, status in walk(mount.source)] if mount.source.is_dir() else []
    if all(mode & stat.S_IROTH for mode in modes):
        return mount
    copy = scratch / uuid.uuid4().hex
    if mount.source.is_dir():
        copy.mkdir()
        copy_trees([Tree(mount.source)], copy)
    else:
        shutil.copy(mount.source, copy)
    _change_owner(copy, container_user(), container_user())
    return Mount(copy, mount.target)


def _change_owner(root: Path, user: int, group: int) -> None:
    with suppress(FileNotFoundError):
        os.chown(root, user, group)
        for path, _ in walk(root) if root.is_dir() else ():
            os.lchown(root / path, user, group)

"""The stack's `platform` and `container`, from what the input starts."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple, get_args

from ..platforms import NAMES
from ..spec.container import Ulimit
from ..spec.values import Document
from .found import Container, Found
from .hardware import Hardware, of_image
from .hosts import host_name
from .nodes import Node
from .notes import Notes
from .options import Options
from .servers import Server
from .values import is_host_path, is_placeholder
from .words import shown, unknown_names

_DRIVER_MOUNT = re.compile(
    r"/usr/local/(Ascend|dcmi|s?bin/npu-smi)|/etc/(ascend_install\.info|hccn\.conf|localtime)|/dev/"
)
# The stack sets these by itself, or reads them into other keys.
_COVERED = {
    "name",
    "detach",
    "interactive",
    "tty",
    "rm",
    "restart",
    "network",
    "entrypoint",
    "gpus",
    "runtime",
}
_COVERED |= {
    "volume",
    "mount",
    "publish",
    "ipc",
    "shm-size",
    "privileged",
    "ulimit",
    "stdin-open",
    "depends-on",
}
_DEFAULT_OPTION = re.compile(
    r"device=/dev/(davinci|devmm_svm|hisi_hdc|infiniband|nvidia).*|user=(0|root)|cap-add=(CAP_)?(IPC_LOCK|SYS_NICE)"
)
_DEFAULT_ULIMITS = ("memlock=-1", "stack=67108864")


class Mount(NamedTuple):
    source: str
    target: str
    read_only: bool = False

    def holds(self, path: str) -> bool:
        return PurePosixPath(path).is_relative_to(self.target)


def mounts_of(container: Container | None) -> list[Mount]:
    mounts = []
    for volume in container.values("volume") if container else []:
        source, target, mode = [*volume.split(":"), "", ""][:3]
        mounts.append(Mount(source, target or source, "ro" in mode.split(",")))
    for typed in container.values("mount") if container else []:
        keys = {key: value for key, _, value in (part.partition("=") for part in typed.split(","))}
        target = keys.get("target") or keys.get("destination") or keys.get("dst") or ""
        mounts.append(
            Mount(keys.get("source") or keys.get("src") or "", target, "readonly" in keys or "ro" in keys)
        )
    return [mount for mount in mounts if mount.target.startswith("/")]


def on_host(path: str, container: Container | None) -> str:
    """Where the host has a path of the container."""
    mounts = sorted(
        (mount for mount in mounts_of(container) if mount.holds(path)), key=lambda m: len(m.target)
    )
    return (
        str(PurePosixPath(mounts[-1].source) / PurePosixPath(path).relative_to(mounts[-1].target))
        if mounts
        else path
    )


def platform_for(hardware: Hardware, found: Found, options: Options, notes: Notes) -> str | None:
    if options.platform:
        return options.platform
    if hardware.is_foreign:
        notes.ask("The launch is for neither NVIDIA nor Ascend cards. Pass --platform and --image for yours.")
        return None
    platform = options.wanted.platform or hardware.platform
    if not platform and not hardware.platforms:
        # Every image of the page may be for one platform.
        named = frozenset(name for one in _images(found).values() for name in one.platforms)
        platform = Hardware(named).platform if len(named) == 1 else None
    if not platform:
        notes.ask(f"The kind of card is not clear. Pass --platform with one of {', '.join(NAMES)}.")
    return platform


def image_for(server: Server, platform: str | None, found: Found, options: Options, notes: Notes) -> str:
    container = server.nodes[0].container
    if options.image:
        return _checked(options.image, notes)
    if server.rivals:
        images = shown(", ".join(dict.fromkeys(one.image for one in server.rivals)))
        notes.ask(f"The input starts several images: {images}. Pass --image, or --hardware for your cards.")
        return ""
    if container:
        return _checked(container.image, notes)
    hardware = server.hardware.refined(options.wanted)
    fitting = [
        image for image, own in _images(found).items() if own.platform == platform and own.fits(hardware)
    ]
    if len(fitting) == 1:
        notes.add(
            "check", f"the launch names no image, so it gets the page's only one for it: {shown(fitting[0])}"
        )
    elif fitting:
        notes.ask(f"The launch names no image. Pass --image, such as one of {shown(', '.join(fitting))}.")
        return ""
    return _checked(fitting[0] if fitting else "", notes)


def _images(found: Found) -> dict[str, Hardware]:
    pulled = [(block, words[-1]) for block, words in found.others if words[:2] == ["docker", "pull"]]
    images = {image: block.hardware.refined(of_image(image)) for block, image in pulled if "vllm" in image}
    return images | {one.image: one.hardware for one in found.containers if one.runs_engine and one.image}


def container_for(nodes: list[Node], image: str, values: list[str], notes: Notes) -> Document:
    """`values` are those of the flags and variables that are kept: they may need mounts."""
    container = nodes[0].container
    section: Document = {"image": image}
    if container is None:
        return section | {"mounts": _mounts(None, "", values, notes)}
    _note_differences(container, nodes, notes)
    size = container.value("shm-size")
    if size and container.value("ipc") != "host" and not is_placeholder(size):
        section["shmSize"] = f"{-(-int(size) // 2**20)}m" if size.isdecimal() else size
    elif size:
        notes.add("left out", "--shm-size. The container uses the host's shared memory", container.place)
    if container.value("privileged") == "true":
        text = "--privileged. Each card is passed in instead; set container.privileged if a host needs it"
        notes.add("left out", text, container.place)
    section["mounts"] = _mounts(container, str((nodes[0].flags or {}).get("model", "")), values, notes)
    section["ulimits"] = _ulimits(container, notes)
    for name, value in container.options:
        if name not in _COVERED and not _DEFAULT_OPTION.fullmatch(f"{name}={value}"):
            what = {"unknown": f"options in {shown(value)}", "device": f"option --device {shown(value)}"}
            notes.add("left out", f"the Docker {what.get(name, f'option --{name}')}", container.place)
    return section


def _checked(image: str, notes: Notes) -> str:
    if not image or is_placeholder(image):
        found = f"The image {shown(image)} is not complete" if image else "No image is named"
        value = "".join(f", or --set {name}=VALUE" for name in unknown_names(image)[:1])
        notes.ask(f"{found}. Pass --image with one that has vLLM{value}.")
    elif re.fullmatch(r"(sha256:)?[0-9a-f]{12,64}", image):
        notes.add("check", f"the image is the bare id {image}, so a host must have it. --image names another")
    elif image.endswith(":latest") or ":" not in image.rpartition("/")[2]:
        notes.add("check", f"the image {image} names no version, so it may change under you")
    return image


def _mounts(container: Container | None, model: str, values: list[str], notes: Notes) -> list[str]:
    """Only those that a flag or a variable points into, and those that replace code."""
    paths = [path for value in values for path in re.findall(r"(?<![\w:/.])/[\w.][^\s\"',:]*", value)]
    kept = {}
    for mount in mounts_of(container):
        needed = any(map(mount.holds, paths)) or re.search(
            r"-packages/|^/vllm-workspace/.*\.py$", mount.target
        )
        if needed and is_host_path(mount.source):
            kept[mount.target] = f"{mount.source}:{mount.target}" + (":ro" if mount.read_only else "")
        elif not _DRIVER_MOUNT.match(mount.target) and (needed or not mount.holds(model)):
            text = (
                f"the mount {shown(mount.source)}:{mount.target}. Add it to container.mounts if it is needed"
            )
            notes.add("left out", text, container.place if container else None)
    for path in paths:
        if not any(PurePosixPath(path).is_relative_to(target) for target in kept):
            notes.add("check", f"{path} must be in the image, or in container.mounts")
    return list(kept.values())


def _ulimits(container: Container, notes: Notes) -> dict[str, int]:
    limits = {}
    for typed in container.values("ulimit"):
        match = re.fullmatch(r"(\w+)=(-?[0-9]{1,18})(:.*)?", typed)
        if not match or match[1] not in get_args(Ulimit):
            notes.add("left out", f"--ulimit {shown(typed)}", container.place)
        elif f"{match[1]}={match[2]}" not in _DEFAULT_ULIMITS:
            limits[match[1]] = int(match[2])
    return limits


def _note_differences(head: Container, nodes: list[Node], notes: Notes) -> None:
    def traits(container: Container) -> dict[str, str | None]:
        options = {f"--{name}": container.value(name) for name in ("shm-size", "ipc", "privileged")}
        return {"the image": container.image} | options

    for index, node in enumerate(nodes):
        for name, value in traits(node.container or head).items():
            if value != traits(head)[name]:
                both = f"{traits(head)[name] or 'not given'} on the head and {value or 'not given'}"
                notes.add(
                    "differs", shown(f"{name} is {both} on {host_name(index)}. The stack follows the head")
                )

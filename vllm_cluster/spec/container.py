"""The image and the container's options."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from .values import AbsolutePath, Mebibytes, OneOrMany, Section, Word, matching

ImageName = Annotated[Word, matching(r"[A-Za-z0-9][\w.:/@-]*", "Write an image name or id.")]
Ulimit = Literal["core", "memlock", "nofile", "nproc", "rtprio", "stack"]


class Mount(Section):
    source: AbsolutePath
    """The path on each host."""
    target: AbsolutePath
    """The path in the container."""
    read_only: bool = False
    """Mount it read-only."""

    @model_validator(mode="before")
    @classmethod
    def _from_docker_form(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        parts = value.split(":")
        mode = parts.pop() if parts[-1] in ("ro", "rw") and len(parts) > 1 else "rw"
        if len(parts) > 2:
            raise ValueError(f"`{value}` is not a mount. Write `source:target` or `source:target:ro`.")
        return {"source": parts[0], "target": parts[-1], "readOnly": mode == "ro"}


class Container(Section):
    image: ImageName
    """The image, by name or id. A host that lacks it gets it from another host, `archive` or the registry."""
    archive: AbsolutePath | None = None
    """A `docker save` file that holds the image, on any one host."""
    mirror: Word | None = None
    """A prefix to pull through: `m.example.com` pulls `m.example.com/IMAGE`."""
    registry_user: Word | None = None
    """The registry login that goes with the secret `registryToken`."""
    mounts: list[Mount] = []
    """More bind mounts, as `source:target[:ro]`. One replaces a default with the same target."""
    skip_mounts: Annotated[list[AbsolutePath], OneOrMany] = []
    """Targets of default mounts to leave out."""
    ipc: Literal["host", "private"] | None = None
    """The IPC namespace. Default: `host`, or `private` when `shmSize` is set."""
    shm_size: Mebibytes | None = None
    """The size of a private `/dev/shm`, such as `100g`. Default with `ipc: private`: 16 GiB."""
    ulimits: dict[Ulimit, Annotated[int, Field(ge=-1)]] = {}
    """Limits by name, where -1 is unlimited. Default: unlimited `memlock` and a 64 MiB `stack`."""
    privileged: bool = False
    """Run privileged. The container then sees every card, whatever `devices` says."""
    cdi: bool = False
    """NVIDIA: ask Docker for the GPUs by their CDI names, on hosts that pass them in no other way."""
    starter: bool = True
    """Run a small second container, with the Docker socket and no network, that starts the first when
    devices or mounts appear late in a boot."""
    take_over: Annotated[list[Word], OneOrMany] = []
    """Containers that you started by hand, and that `up` may stop.
    They are put back if the new service fails."""

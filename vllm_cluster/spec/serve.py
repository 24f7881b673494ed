"""How the engine is started and kept running."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from ..contract.launch import Flags
from .flags import normalise_flags
from .values import AbsolutePath, Count, Environment, Port, Section, Word


class Parallel(Section):
    tensor: Count = 1
    """Tensor-parallel size."""
    pipeline: Count = 1
    """Pipeline-parallel size."""
    data: Count = 1
    """Data-parallel size: how many copies of the model share the requests."""
    backend: Literal["ray", "mp"] | None = None
    """How vLLM runs one copy of the model across hosts: with Ray, or with its own multiprocessing (`mp`).
    Default: `mp`, or `ray` if `data` is 1
    and the image is `vllm-openai` or `vllm-ascend` with a tag before 0.11.1."""

    @property
    def rank_size(self) -> int:
        return self.tensor * self.pipeline

    @property
    def world(self) -> int:
        return self.rank_size * self.data


class Ports(Section):
    group: Port = 29400
    """Where the workers' supervisors reach the head's."""
    rpc: Port = 29550
    """vLLM's data-parallel handshake."""
    master: Port = 29501
    """torch.distributed's rendezvous, with the `mp` backend."""
    ray: Port = 6379
    """The Ray head."""


class Timeouts(Section):
    start: Count = 3600
    """Seconds that a start may take in all."""
    stall: Count = 600
    """Seconds that a start may go without a new log line or disk work."""
    hang: Count = 600
    """Seconds that a copy of the model may leave a test request unanswered while it does no other work.
    The engine is then restarted."""
    probe: Count = 30
    """Seconds between the one-token test requests that each copy of the model gets."""
    join: Count = 120
    """Seconds that a change waits for a host that is absent or fails its checks."""
    drain: Annotated[int, Field(ge=0, le=600)] = 30
    """Seconds that a planned stop waits for running requests, at most 600."""


class Tls(Section):
    cert_file: AbsolutePath
    """The certificate chain on the head, in PEM."""
    key_file: AbsolutePath
    """Its private key on the head."""


class Serve(Section):
    port: Port = 8000
    """The API's port on the head."""
    host: Word = "0.0.0.0"
    """The address that the API listens on."""
    parallel: Parallel = Parallel()
    """The parallel sizes. Their product is the number of cards across all hosts."""
    args: Annotated[Flags, BeforeValidator(normalise_flags)] = {}
    """Any `vllm serve` flag. `NAME: true` gives `--NAME`, and `NAME: false` gives `--no-NAME`.
    A map becomes JSON, and a list becomes several values."""
    env: Environment = {}
    """Environment variables for vLLM, on every host."""
    tls: Tls | None = None
    """Serve HTTPS."""
    ports: Ports = Ports()
    """Ports between hosts. Two multi-host stacks with the same head need different ones."""
    metrics_port: Port | None = None
    """Where each host's supervisor serves its [metrics](metrics.md). Default: one from 28000 to 28999,
    worked out from the names of the stack and the group."""
    timeouts: Timeouts = Timeouts()
    """Deadlines, in seconds."""
    restart_budget: Count = 5
    """After this many failed starts in a row, the hosts stop trying."""

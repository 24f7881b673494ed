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
    """Data-parallel size: how many copies of the model share the requests. Each is called a rank."""
    backend: Literal["ray", "mp"] | None = None
    """What joins a rank that spans hosts. Default: `mp`, or `ray` if `data` is 1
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
    """Seconds that a start may go without progress."""
    hang: Count = 600
    """Seconds that a rank may leave a probe unanswered while it does no other work."""
    probe: Count = 30
    """Seconds between one-token probes of each data-parallel rank."""
    join: Count = 120
    """Seconds that a new revision waits for an absent or unfit host."""
    drain: Annotated[int, Field(ge=0, le=600)] = 30
    """Seconds that a planned stop waits for running requests, at most 600."""


class Tls(Section):
    cert_file: AbsolutePath
    """The certificate chain on the head, in PEM."""
    key_file: AbsolutePath
    """Its private key on the head."""


class Serve(Section):
    port: Port = 8000
    """The endpoint's port on the head."""
    host: Word = "0.0.0.0"
    """The address that the endpoint listens on."""
    parallel: Parallel = Parallel()
    """The parallel sizes. Their product is the number of cards across all hosts."""
    args: Annotated[Flags, BeforeValidator(normalise_flags)] = {}
    """Any `vllm serve` flag. `true` is a switch and `false` its `--no-` form.
    A map becomes JSON, and a list several values."""
    env: Environment = {}
    """Variables for every host's engine."""
    tls: Tls | None = None
    """Serve HTTPS."""
    ports: Ports = Ports()
    """Ports between hosts. Two multi-host stacks with the same head need different ones."""
    metrics_port: Port | None = None
    """Where each host's supervisor serves its metrics. Default: one from 28000 to 28999 that
    follows from the names of the stack and the group."""
    timeouts: Timeouts = Timeouts()
    """Deadlines, in seconds."""
    restart_budget: Count = 5
    """Failed starts in a row after which the group stays down."""

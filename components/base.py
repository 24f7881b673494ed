"""What all components share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pulumi

from vllm_cluster.remote import HostError
from vllm_cluster.spec import SpecError

HOST = "vllm-cluster:index:Host"
"""The type token by which the state shows which hosts a cluster has."""

Resources = Sequence[pulumi.Resource]


class Component(pulumi.ComponentResource):
    def __init__(
        self, token: str, name: str, parent: pulumi.Resource, after: Resources, was: str | None = None
    ) -> None:
        """The token is part of every child's URN: to change one, give the old one as `was`."""
        # Only the children wait, which spares every run a round trip to the engine for each component.
        self._after = list(after)
        aliases = [pulumi.Alias(type_=was)] if was else None
        super().__init__(token, name, None, pulumi.ResourceOptions(parent=parent, aliases=aliases))

    def child(self, options: pulumi.ResourceOptions | None = None) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions.merge(
            pulumi.ResourceOptions(parent=self, depends_on=self._after), options
        )


@contextmanager
def plain_errors() -> Iterator[None]:
    """Errors that the user can mend are shown without a traceback."""
    try:
        yield
    except (SpecError, HostError) as error:
        raise pulumi.RunError(str(error)) from None

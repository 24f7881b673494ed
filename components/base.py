"""What all components share."""

from collections.abc import Sequence

import pulumi


class Component(pulumi.ComponentResource):
    def __init__(self, name: str, parent: pulumi.Resource, after: Sequence[pulumi.Resource] = ()) -> None:
        """The class's name is part of every child's URN: to rename one, add an alias."""
        # Only the children wait, which spares every run a round trip to the engine for each component.
        self._after = list(after)
        options = pulumi.ResourceOptions(parent=parent)
        super().__init__(f"vllm-cluster:index:{type(self).__name__}", name, None, options)

    def child(self, options: pulumi.ResourceOptions | None = None) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions.merge(
            pulumi.ResourceOptions(parent=self, depends_on=self._after), options
        )

"""The image on one host. The Images step has brought it, so the provider only finds it."""

import pulumi
import pulumi_docker as docker

from vllm_cluster.plan import Place

from .base import Component, Resources
from .host import Host


class Image(Component):
    def __init__(self, host: Host[Place], name: str, parent: pulumi.Resource, after: Resources) -> None:
        super().__init__("vllm-cluster:index:Image", host.label, parent, after)
        self.image = docker.RemoteImage(
            f"{host.label}-image",
            name=name,
            keep_locally=True,
            # The provider would dial the host even to keep the image.
            opts=self.child(pulumi.ResourceOptions(provider=host.docker, retain_on_delete=True)),
        )
        self.register_outputs({})

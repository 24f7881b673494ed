"""The stand-in for pulumi-docker: its configuration, and RemoteImage."""

from .container import Container
from .daemon import connect
from .resource import Call, Plugin, Properties, Resource


class RemoteImage(Resource):
    shape = {"name": str, "keepLocally": bool}
    replacing = frozenset({"name"})
    required = ("name",)

    def create(self, call: Call, inputs: Properties) -> tuple[str, Properties]:
        with connect(call.config) as daemon:
            return _described(inputs, daemon.find_image(inputs["name"]))

    def read(self, call: Call, resource_id: str, state: Properties) -> tuple[str, Properties] | None:
        with connect(call.config) as daemon:
            image = daemon.inspect("images", state["name"])
        return _described(state, image) if image else None

    def update(self, call: Call, resource_id: str, state: Properties, inputs: Properties) -> Properties:
        return self.create(call, inputs)[1]

    def delete(self, call: Call, resource_id: str, state: Properties) -> None:
        with connect(call.config) as daemon:  # the real one also dials for an image that it keeps
            if daemon.inspect("images", state["name"]) and not state.get("keepLocally"):
                daemon.call("Unable to remove Docker image", "DELETE", f"/images/{state['name']}")


def _described(inputs: Properties, image: Properties) -> tuple[str, Properties]:
    digest = next(iter(image.get("RepoDigests") or []), "")
    return image["Id"] + inputs["name"], inputs | {"imageId": image["Id"], "repoDigest": digest}


PLUGIN = Plugin(
    "5.1.0",
    {
        "host": str,
        "sshOpts": object,
        "disableDockerDaemonCheck": object,
    },  # the SDK sends these two as JSON text
    {"docker:index/remoteImage:RemoteImage": RemoteImage(), "docker:index/container:Container": Container()},
)

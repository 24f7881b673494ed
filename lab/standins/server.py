"""Pulumi's provider protocol. Secrets arrive unwrapped, and the engine marks them again in the outputs."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.struct_pb2 import ListValue, Struct
from pulumi.runtime.proto import engine_pb2, plugin_pb2, provider_pb2_grpc, status_pb2
from pulumi.runtime.proto import provider_pb2 as pb

from .resource import Call, Failure, PartlyCreated, Plugin, Properties, Resource, refusals

_OPTIONS = [("grpc.max_receive_message_length", 400 << 20), ("grpc.enable_http_proxy", 0)]
_ENGINE_CONFIG = {"version": str, "pluginDownloadURL": str}


def serve(plugin: Plugin, engine_address: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    engine_pid = os.getppid()
    server = grpc.server(ThreadPoolExecutor(256), options=_OPTIONS)
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Provider(plugin, engine_address), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    while os.getppid() == engine_pid:
        time.sleep(1)
    os._exit(1)  # the engine was killed


class Provider(provider_pb2_grpc.ResourceProviderServicer):
    def __init__(self, plugin: Plugin, engine_address: str) -> None:
        self._plugin = plugin
        self._config: Properties = {}
        self._cancelled = threading.Event()
        self._log: Any = grpc.insecure_channel(engine_address, _OPTIONS).unary_unary("/pulumirpc.Engine/Log")

    def GetPluginInfo(self, request: Any, context: Any) -> plugin_pb2.PluginInfo:
        return plugin_pb2.PluginInfo(version=self._plugin.version)

    def CheckConfig(self, request: pb.CheckRequest, context: Any) -> pb.CheckResponse:
        config = _plain(request.news)
        return _checked(config, list(refusals(config, self._plugin.config_shape | _ENGINE_CONFIG)))

    def DiffConfig(self, request: pb.DiffRequest, context: Any) -> pb.DiffResponse:
        olds, news = _plain(request.olds), _plain(request.news)
        changed = [key for key in self._plugin.config_shape if olds.get(key) != news.get(key)]
        return _difference(olds, news, changed, frozenset())

    def Configure(self, request: pb.ConfigureRequest, context: Any) -> pb.ConfigureResponse:
        self._config = _plain(request.args)
        return pb.ConfigureResponse(supportsPreview=True)

    def Cancel(self, request: Any, context: Any) -> Empty:
        self._cancelled.set()
        return Empty()

    def Check(self, request: pb.CheckRequest, context: Any) -> pb.CheckResponse:
        with self._operation(request.urn, context) as (resource, _):
            inputs = _plain(request.news)
            problems = list(refusals(inputs, resource.shape))
            problems += [(key, "must be set") for key in resource.required if key not in inputs]
            return _checked(inputs if problems else resource.with_defaults(inputs), problems)

    def Diff(self, request: pb.DiffRequest, context: Any) -> pb.DiffResponse:
        with self._operation(request.urn, context) as (resource, _):
            olds, news = _plain(request.olds), _plain(request.news)
            keys = [key for key in resource.shape if key not in request.ignoreChanges or key not in olds]
            changed = [key for key in keys if resource.differs(key, olds.get(key), news.get(key))]
            response = _difference(olds, news, changed, resource.replacing)
            response.deleteBeforeReplace = resource.delete_first and bool(response.replaces)
            return response

    def Create(self, request: pb.CreateRequest, context: Any) -> pb.CreateResponse:
        with self._operation(request.urn, context) as (resource, call):
            inputs = _plain(request.properties)
            if request.preview:
                return pb.CreateResponse(properties=_struct(resource.preview(None, inputs)))
            resource_id, state = resource.create(call, inputs)
            return pb.CreateResponse(id=resource_id, properties=_struct(state))

    def Update(self, request: pb.UpdateRequest, context: Any) -> pb.UpdateResponse:
        with self._operation(request.urn, context) as (resource, call):
            olds, news = _plain(request.olds), _plain(request.news)
            state = (
                resource.preview(olds, news)
                if request.preview
                else resource.update(call, request.id, olds, news)
            )
            return pb.UpdateResponse(properties=_struct(state))

    def Read(self, request: pb.ReadRequest, context: Any) -> pb.ReadResponse:
        with self._operation(request.urn, context) as (resource, call):
            if not request.properties.fields:
                raise Failure("the stand-in plugin does not implement import")
            found = resource.read(call, request.id, _plain(request.properties))
            if found is None:
                return pb.ReadResponse()
            resource_id, state = found
            inputs = {key: state.get(key, value) for key, value in _plain(request.inputs).items()}
            return pb.ReadResponse(id=resource_id, properties=_struct(state), inputs=_struct(inputs))

    def Delete(self, request: pb.DeleteRequest, context: Any) -> Empty:
        with self._operation(request.urn, context) as (resource, call):
            resource.delete(call, request.id, _plain(request.properties))
            return Empty()

    @contextmanager
    def _operation(self, urn: str, context: Any) -> Iterator[tuple[Resource, Call]]:
        def status(message: str) -> None:
            entry = engine_pb2.LogRequest(severity=engine_pb2.INFO, message=message, urn=urn, ephemeral=True)
            with suppress(grpc.RpcError):  # the engine may be shutting down
                self._log(entry.SerializeToString())

        _, _, types, name = urn.split("::", 3)
        token = types.rpartition("$")[2]
        try:
            if token not in self._plugin.resources:
                raise Failure(f"the stand-in plugin does not implement {token}")
            yield self._plugin.resources[token], Call(name, self._config, status, self._cancelled)
        except Failure as failure:
            if isinstance(failure, PartlyCreated):
                context.set_trailing_metadata([("grpc-status-details-bin", _init_failed(failure))])
            context.abort(grpc.StatusCode.UNKNOWN, str(failure))
            raise


def _checked(inputs: Properties, problems: list[tuple[str, str]]) -> pb.CheckResponse:
    failures = [pb.CheckFailure(reason=f"{path}: {reason}") for path, reason in problems]
    return pb.CheckResponse(inputs=_struct(inputs), failures=failures)


def _difference(
    olds: Properties, news: Properties, changed: list[str], replacing: frozenset[str]
) -> pb.DiffResponse:
    changes = pb.DiffResponse.DIFF_SOME if changed else pb.DiffResponse.DIFF_NONE
    response = pb.DiffResponse(changes=changes, hasDetailedDiff=True)
    for key in changed:
        kind = "ADD" if key not in olds else "DELETE" if key not in news else "UPDATE"
        response.diffs.append(key)
        if key in replacing:
            response.replaces.append(key)
            kind += "_REPLACE"
        response.detailedDiff[key].kind = pb.PropertyDiff.Kind.Value(kind)
    return response


def _init_failed(failure: PartlyCreated) -> bytes:
    reason, state = str(failure), _struct(failure.state)
    status = status_pb2.Status(code=grpc.StatusCode.UNKNOWN.value[0], message=reason)
    status.details.add().Pack(
        pb.ErrorResourceInitFailed(id=failure.resource_id, properties=state, reasons=[reason])
    )
    return bytes(status.SerializeToString())


def _plain(value: Any) -> Any:
    if isinstance(value, Struct):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, ListValue):
        return [_plain(value[index]) for index in range(len(value))]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _struct(properties: Properties) -> Struct:
    struct = Struct()
    struct.update(properties)
    return struct

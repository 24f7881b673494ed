"""Runs a program against Pulumi's mocks, and records each resource with its options."""

import asyncio
from dataclasses import dataclass

import pulumi
from pulumi.runtime import mocks, rpc, settings


@dataclass
class Registered:
    kind: str
    inputs: dict
    request: object

    @property
    def after(self):
        return {urn.rpartition("::")[2] for urn in self.request.dependencies}


class _Providers(pulumi.runtime.Mocks):
    def new_resource(self, args):
        return f"{args.name}-id", args.inputs | {"stdout": ""}

    def call(self, args):
        return {}


class _Recorder(mocks.MockMonitor):
    def __init__(self):
        super().__init__(_Providers())
        self.custom, self.components = {}, []

    def RegisterResource(self, request):
        if request.custom:
            self.custom[request.name] = Registered(
                request.type, rpc.deserialize_properties(request.object), request
            )
        else:
            self.components.append(request.type.rpartition(":")[2])
        return super().RegisterResource(request)


def run(program, stack="test", preview=True):
    recorder = _Recorder()
    asyncio.set_event_loop(asyncio.new_event_loop())
    settings.reset_options()
    pulumi.runtime.set_mocks(recorder.mocks, "vllm-cluster", stack, preview, monitor=recorder)
    pulumi.runtime.test(lambda: program() and None)()
    return recorder

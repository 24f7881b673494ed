"""A killed Pulumi CLI can leave the program running, and with it the lease that would refuse the retry."""

import threading
import time
from collections.abc import Callable

import grpc
from pulumi.runtime import settings
from pulumi.runtime.proto import resource_pb2


def when_engine_is_gone(act: Callable[[], None]) -> None:
    monitor = settings.get_monitor()

    def watch() -> None:
        try:
            while monitor:
                time.sleep(0.5)
                monitor.SupportsFeature(resource_pb2.SupportsFeatureRequest(id="secrets"))
        except grpc.RpcError:
            act()

    threading.Thread(target=watch, daemon=True).start()

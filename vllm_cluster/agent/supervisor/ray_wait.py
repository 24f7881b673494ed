"""Waits until Ray has every node and card. It runs in a process of its own, with the image's Ray."""

from __future__ import annotations

import importlib
import os
import time


def wait_for_ray(addresses: list[str], resources: dict[str, int]) -> None:
    ray = importlib.import_module("ray")
    ray.init(address=os.environ["RAY_ADDRESS"], logging_level="ERROR", log_to_driver=False)
    said = None
    while True:
        joined = {node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]}
        present = ray.cluster_resources()
        missing = [f"the node {address}" for address in addresses if address not in joined]
        missing += [
            f"{count} of {name}, not {present.get(name, 0):g}"
            for name, count in resources.items()
            if present.get(name, 0) < count
        ]
        if not missing:
            break
        if missing != said:
            print("Ray needs " + ", ".join(missing), flush=True)
            said = missing
        time.sleep(0.2)
    ray.shutdown()

"""`--kv-transfer-config`, after vLLM's NixlConnector and vllm-ascend's MooncakeConnectorV1.

A decoder really dials the address that the prefill's answer names. No cache travels, only its size, and the
head listens for all ranks.
"""

import json
import os
import socket
import threading
import uuid
from collections import Counter
from pathlib import Path
from typing import Any

from . import log, threads
from .errors import EngineError
from .layout import Layout
from .settings import PLATFORM, VERSION

Json = dict[str, Any]

NIXL, MOONCAKE = "NixlConnector", "MooncakeConnectorV1"
# As in compute_nixl_compatibility_hash, with the version and the model's path.
_HASHED = "dtype kv_cache_dtype attention_backend"
_NEEDED = ("remote_block_ids", "remote_engine_id", "remote_request_id", "remote_host", "remote_port")
_BLOCK_TOKENS, _BLOCK_BYTES = 16, 737280
_HANDSHAKE_SECONDS = 5


class Connector:
    def __init__(self, layout: Layout) -> None:
        self._config: Json = layout.options.get("kv_transfer_config") or {}
        self._name = self._config.get("kv_connector")
        self._active = self._name in (NIXL, MOONCAKE)
        self._id, self._tensor = str(uuid.uuid4()), layout.tensor
        self._factors = [VERSION, layout.model, layout.values(_HASHED)]
        self._held: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._counting = threading.Lock()
        if not self._active:
            return
        if self._config.get("kv_role") not in ("kv_producer", "kv_consumer", "kv_both"):
            raise EngineError("ValueError: Please specify kv_role when kv_connector is set")
        self._host, first, step = self._nixl_channel() if self._name == NIXL else self._mooncake_channel()
        self._ports = [first + rank * step for rank in range(layout.replicas)]
        for port in self._ports:
            threads.background(self._serve, socket.create_server((self._host, port)))

    def _nixl_channel(self) -> tuple[str, int, int]:
        devices = os.environ.get("UCX_NET_DEVICES", "all")
        if devices != "all" and not any(map(_exists, devices.split(","))):
            log.raw(f"UCX  WARN  network device '{devices}' is not available")
            raise EngineError("nixlBackendError: NIXL_ERR_BACKEND")
        host = os.environ.get("VLLM_NIXL_SIDE_CHANNEL_HOST", "localhost")
        return host, int(os.environ.get("VLLM_NIXL_SIDE_CHANNEL_PORT", 5600)), 1

    def _mooncake_channel(self) -> tuple[str, int, int]:
        if PLATFORM != "ascend":
            raise EngineError(f"ValueError: Unsupported connector type: {MOONCAKE}")
        extra = self._config.get("kv_connector_extra_config", {})
        halves = [extra.get(half, {}) for half in ("prefill", "decode")]
        if not all({"tp_size", "dp_size"} <= half.keys() for half in halves):
            raise EngineError("AssertionError")
        prefill, decode = (half["tp_size"] for half in halves)
        if prefill < decode:
            raise EngineError(
                f"ValueError: prefill_tp_size: {prefill} must be greater than or equal to "
                f"the decode_tp_size: {decode}"
            )
        return os.environ["VLLM_HOST_IP"], int(self._config.get("kv_port", 14579)), self._tensor

    def offer(self, request: Json, tokens: int, rank: int) -> Json:
        """What a finished prefill adds to its answer."""
        if not self._active or not (request.get("kv_transfer_params") or {}).get("do_remote_decode"):
            return {}
        name = uuid.uuid4().hex
        self._held.add(name)
        blocks = [list(range(1, 2 + tokens // _BLOCK_TOKENS))]
        where = dict(zip(_NEEDED, (blocks, self._id, name, self._host, self._ports[rank]), strict=True))
        marks = {"do_remote_prefill": True, "do_remote_decode": False, "tp_size": self._tensor}
        return {"kv_transfer_params": where | marks}

    def fetch(self, request: Json, tokens: int, counts: dict[str, int]) -> bool:
        """False if the request must fail. vLLM counts the hit before it fetches, whatever comes of that."""
        params = request.get("kv_transfer_params") or {}
        if not self._active or not params.get("do_remote_prefill") or not all(map(params.get, _NEEDED)):
            return True
        failure = self._pull(params)
        with self._counting:
            counts["external"] = counts.get("external", 0) + tokens
            self._counts["failed" if failure else "transfers"] += 1
            self._counts["bytes"] += 0 if failure else len(params["remote_block_ids"][0]) * _BLOCK_BYTES
        if failure:
            log.raw(f"ERROR NIXL transfer failure: handshake_setup_failed\n{failure}")
        return not failure or self._config.get("kv_load_failure_policy") == "recompute"

    def metrics(self, model: str) -> str:
        series = {
            "bytes_transferred_sum": "bytes",
            "bytes_transferred_count": "transfers",
            "num_failed_transfers_total": "failed",
        }
        labels = f'engine="0",model_name={json.dumps(model, ensure_ascii=False)}'
        lines = [f"vllm:nixl_{name}{{{labels}}} {float(self._counts[key])}\n" for name, key in series.items()]
        return "".join(lines) if self._name == NIXL else ""

    def _pull(self, params: Json) -> str | None:
        address = params["remote_host"], params["remote_port"]
        try:
            with socket.create_connection(address, _HANDSHAKE_SECONDS) as link:
                link.sendall(params["remote_request_id"].encode() + b"\n")
                answer = json.loads(link.makefile().readline())
        except (OSError, ValueError):
            return "zmq.error.Again: Resource temporarily unavailable"
        if self._name == NIXL and answer["factors"] != self._factors:
            return "RuntimeError: NIXL compatibility hash mismatch."
        if answer["engine"] != params["remote_engine_id"] or not answer["held"]:
            return "RuntimeError: Remote NIXL agent engine ID mismatch."
        return None

    def _serve(self, listener: socket.socket) -> None:
        while True:
            link, _ = listener.accept()
            with link:
                try:
                    link.settimeout(_HANDSHAKE_SECONDS)
                    name = link.makefile().readline().strip()
                    answer = {"engine": self._id, "factors": self._factors, "held": name in self._held}
                    self._held.discard(name)
                    link.sendall(json.dumps(answer).encode() + b"\n")
                except (OSError, ValueError):
                    continue


def _exists(device: str) -> bool:
    """A NIC, or an RDMA port such as mlx5_0:1."""
    if ":" in device:
        return Path("/dev/infiniband").exists()
    return device in (name for _, name in socket.if_nameindex())

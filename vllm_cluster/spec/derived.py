"""Flags and variables that a stack may not set by hand, and what to write instead."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from .errors import Fault, set_secret

_RANKS = "serve.parallel and the order of hosts"

DERIVED_FLAGS = {
    "model": "model.path",
    "served-model-name": "model.name",
    "host": "serve.host",
    "port": "serve.port",
    "tensor-parallel-size": "serve.parallel.tensor",
    "pipeline-parallel-size": "serve.parallel.pipeline",
    "data-parallel-size": "serve.parallel.data",
    "distributed-executor-backend": "serve.parallel.backend",
    "data-parallel-backend": "serve.parallel.backend",
    "data-parallel-size-local": _RANKS,
    "data-parallel-start-rank": _RANKS,
    "data-parallel-rank": _RANKS,
    "data-parallel-hybrid-lb": _RANKS,
    "data-parallel-external-lb": _RANKS,
    "headless": _RANKS,
    "nnodes": _RANKS,
    "node-rank": _RANKS,
    "data-parallel-address": "hosts[].clusterAddress",
    "master-addr": "hosts[].clusterAddress",
    "data-parallel-rpc-port": "serve.ports.rpc",
    "master-port": "serve.ports.master",
    "ssl-certfile": "serve.tls.certFile",
    "ssl-keyfile": "serve.tls.keyFile",
}

DERIVED_VARIABLES = {
    "VLLM_HOST_IP": "hosts[].clusterAddress",
    "HCCL_IF_IP": "hosts[].clusterAddress",
    "MASTER_ADDR": "hosts[].clusterAddress",
    "RAY_ADDRESS": "hosts[].clusterAddress",
    "GLOO_SOCKET_IFNAME": "hosts[].interface",
    "NCCL_SOCKET_IFNAME": "hosts[].interface",
    "HCCL_SOCKET_IFNAME": "hosts[].interface",
    "TP_SOCKET_IFNAME": "hosts[].interface",
    "NCCL_IB_HCA": "hosts[].adapters",
    "CUDA_VISIBLE_DEVICES": "hosts[].devices",
    "NVIDIA_VISIBLE_DEVICES": "hosts[].devices",
    "ASCEND_RT_VISIBLE_DEVICES": "hosts[].devices",
    "ASCEND_VISIBLE_DEVICES": "hosts[].devices",
    "VLLM_ENGINE_READY_TIMEOUT_S": "serve.timeouts.start",
    "VLLM_PORT": "free ports, since a fixed one makes workers collide",
    "RAY_AUTH_TOKEN": "a token that is generated for the cluster",
}

SECRET_FLAGS = {"api-key": "apiKey", "hf-token": "hubToken"}
SECRET_VARIABLES = {
    "VLLM_API_KEY": "apiKey",
    "HF_TOKEN": "hubToken",
    "HUGGING_FACE_HUB_TOKEN": "hubToken",
    "HUGGINGFACE_HUB_TOKEN": "hubToken",
    "HUGGINGFACE_TOKEN": "hubToken",
    "MODELSCOPE_API_TOKEN": "hubToken",
}
_CREDENTIAL_NAME = re.compile(
    r"(^|_)(TOKEN|KEY|APIKEY|PASS|PASSWD|PASSWORD|SECRET|CREDENTIALS)$", re.IGNORECASE
)
# Nothing, a switch, a small number or a file's path.
_PLAIN_SETTING = re.compile(r"|(?i:true|false|on|off|yes|no)|\d{1,5}|/[a-z][a-z0-9_-]*/.*")
_URL_WITH_LOGIN = re.compile(r"://[^/\s]*@")


def looks_secret(name: str, value: str) -> bool:
    """A guess, for variables that have no secret key. So it warns, and never refuses a stack."""
    is_credential = _CREDENTIAL_NAME.search(name) and not _PLAIN_SETTING.fullmatch(value)
    return bool(is_credential or _URL_WITH_LOGIN.search(value))


def flag_faults(key: str, flags: Mapping[str, Any]) -> Iterator[Fault]:
    return _faults(key, flags, DERIVED_FLAGS, SECRET_FLAGS)


def variable_faults(key: str, env: Mapping[str, Any]) -> Iterator[Fault]:
    return _faults(key, env, DERIVED_VARIABLES, SECRET_VARIABLES)


def _faults(
    key: str, given: Mapping[str, Any], derived: Mapping[str, str], secret: Mapping[str, str]
) -> Iterator[Fault]:
    for name in given:
        if name in secret:
            yield Fault(f"{key}.{name}", set_secret(secret[name]))
        elif name in derived:
            yield Fault(f"{key}.{name}", f"this is derived from {derived[name]}. Remove it here.")

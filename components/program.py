"""The whole Pulumi program: read the stack's config, build one Cluster, export its outputs."""

import atexit
import gc
import signal

import pulumi
from pulumi.runtime import config as runtime_config

from vllm_cluster.plan.build import DEFAULT_NAME
from vllm_cluster.spec import SECRET_KEYS, SpecError, parse_spec
from vllm_cluster.spec.stack import misplaced_secret
from vllm_cluster.spec.stack_file import decode_json_section, own_keys
from vllm_cluster.spec.values import Document

from .base import plain_errors
from .cluster import Cluster


class _StackCluster(Cluster):
    _keeps_config = False

    def _key_rotated(self) -> None:
        # The stack's later outputs replace these. If `up` fails first, Pulumi adds these to the old ones.
        if isinstance(stack := pulumi.runtime.get_root_resource(), pulumi.ComponentResource):
            stack.register_outputs({"apiKey": self.outputs["apiKey"]})


def main() -> Cluster:
    # When a resource fails, the engine interrupts the program, and Python's traceback would bury the error.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Pulumi keeps many objects for each resource until the end, so looking for garbage only costs time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with plain_errors():
        config, secrets = _read_config()
        spec = parse_spec(config)
    cluster = _StackCluster(
        DEFAULT_NAME,
        spec,
        api_key=secrets.get("apiKey"),
        previous_api_key=secrets.get("previousApiKey"),
        hub_token=secrets.get("hubToken"),
        registry_token=secrets.get("registryToken"),
        proxy_password=secrets.get("proxyPassword"),
        alert_webhook=secrets.get("alertWebhook"),
        alert_email=secrets.get("alertEmail"),
        smtp_password=secrets.get("smtpPassword"),
    )
    for name, value in cluster.live_outputs.items():
        pulumi.export(name, value)
    return cluster


def _read_config() -> tuple[Document, dict[str, str]]:
    config: Document = {}
    secrets = {}
    given = {**runtime_config.get_config_env(), **runtime_config.CONFIG.get()}
    for name, key in own_keys(given, pulumi.get_project()).items():
        text = given[key]
        if not runtime_config.is_config_secret(key):
            config[name] = decode_json_section(text)
        elif name not in SECRET_KEYS:
            raise SpecError([misplaced_secret(name)])
        else:
            secrets[name] = text
    return config, secrets

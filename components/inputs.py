"""Validates a Cluster's arguments, and waits for those that are Outputs."""

import dataclasses
import ipaddress
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pulumi

from vllm_cluster.contract.secret_variables import SECRET
from vllm_cluster.plan import Node, Plan, StackPlan
from vllm_cluster.plan.stack import keys_in_group
from vllm_cluster.spec import ClusterSpec, SpecError, parse_spec
from vllm_cluster.spec.derived import SECRET_VARIABLES
from vllm_cluster.spec.errors import Fault
from vllm_cluster.spec.limits import unfit_values
from vllm_cluster.spec.stack import config_of
from vllm_cluster.spec.values import scalar_text

from .base import Resources, plain_errors

Secret = pulumi.Input[str] | None

_VARIABLE = re.compile(r"(serve|hosts\[\d+\])\.env\.\w+")
_ADDRESS_OR_IMAGE = re.compile(r"hosts\[(\d+)\]\.(address|clusterAddress)|container\.image")
_NO_OUTPUT = (
    "only addresses, container.image and single variables may be Outputs, and none under `groups`. "
    "Give a plain value."
)
_NO_SECRET = "a secret here would reach the state in clear. If it is none, pass it through `Output.unsecret`."
_NO_FIRST_KEY = "it needs an apiKey beside it. Run `pulumi config set --secret apiKey`, or remove it."
_NOT_KNOWN = "this Output has no value in this run. Bring up the resource that it comes from."


@dataclass
class Secrets:
    api_key: Secret
    hub_token: Secret
    registry_token: Secret
    proxy_password: Secret
    previous_api_key: Secret = None
    alert_webhook: Secret = None
    alert_email: Secret = None
    smtp_password: Secret = None
    variables: dict[str, str] = field(default_factory=dict)
    """By their whole keys, such as `serve.env.NAME`."""

    @property
    def accepted_keys(self) -> Secret:
        """As the head's file holds them."""
        if self.api_key is None or self.previous_api_key is None:
            return self.api_key
        return pulumi.Output.concat(self.api_key, "\n", self.previous_api_key)

    def of_group(self, stack: StackPlan, plan: Plan) -> "Secrets":
        own = keys_in_group(stack, plan, self.variables)
        return dataclasses.replace(self, variables={key: self.variables[given] for given, key in own.items()})

    def variables_of(self, plan: Plan, node: Node) -> dict[str, str]:
        own = f"hosts[{plan.nodes.index(node)}]"
        keys = {
            name: f"{own if name in node.host.env else 'serve'}.env.{name}"
            for name, value in node.env.items()
            if value == SECRET
        }
        return {name: self.variables[key] for name, key in keys.items() if key in self.variables}


class Inputs:
    """Until `resolve` has run, `spec` has a stand-in for each Output. After it, only for the `unknown`."""

    def __init__(self, spec: ClusterSpec | Mapping[str, Any], secrets: Secrets) -> None:
        self._config = config_of(spec) if isinstance(spec, ClusterSpec) else spec
        self.secrets = secrets
        self.outputs: dict[str, pulumi.Output[Any]] = {}
        self.unknown: list[str] = []
        self.sources: list[pulumi.Resource] = []
        """The resources that the Outputs come from."""
        list(unfit_values(self._config))  # raises if it is too deep to walk
        self.spec = parse_spec(_replacing_outputs(self._config, "", self._collect))
        self.awaited_keys: dict[str, pulumi.Output[str]] = {}
        """The API keys that `resolve` has yet to check."""
        if secrets.api_key is None and secrets.previous_api_key is not None:
            raise SpecError([Fault("previousApiKey", _NO_FIRST_KEY)])
        secrets.api_key = self._api_key("apiKey", secrets.api_key)
        secrets.previous_api_key = self._api_key("previousApiKey", secrets.previous_api_key)

    async def resolve(self) -> Resources:
        with plain_errors():
            values = {key: await self._value(key, output) for key, output in self.outputs.items()}
            self.spec = parse_spec(_replacing_outputs(self._config, "", lambda key, _: values[key]))
            for name, output in self.awaited_keys.items():
                if await output.is_known():
                    _check_api_key(name, await output.future())
        return self.sources

    def _api_key(self, name: str, given: Secret) -> Secret:
        if isinstance(given, str):
            _check_api_key(name, given)
        elif given is not None:
            given = self.awaited_keys[name] = pulumi.Output.from_input(given)
        return given

    def _collect(self, key: str, output: pulumi.Output[Any]) -> str:
        if not (_VARIABLE.fullmatch(key) or _ADDRESS_OR_IMAGE.fullmatch(key)):
            raise SpecError([Fault(key, _NO_OUTPUT)])
        self.outputs[key] = output
        return _stand_in(key, SECRET)

    async def _value(self, key: str, output: pulumi.Output[Any]) -> object:
        value: object
        self.sources += await output.resources()
        if not await output.is_known():
            # Outside a preview, a stand-in would replace what runs.
            if not pulumi.runtime.is_dry_run():
                raise SpecError([Fault(key, _NOT_KNOWN)])
            self.unknown.append(key)
            # Whether a value will be secret may be unknown too, and a hub's token is refused in clear.
            value, is_secret = _stand_in(key, "unknown"), key.rpartition(".")[2] in SECRET_VARIABLES
        else:
            value, is_secret = await output.future(), False
        if not (is_secret or await output.is_secret()):
            return value
        if not _VARIABLE.fullmatch(key):
            raise SpecError([Fault(key, _NO_SECRET)])
        if not isinstance(text := scalar_text(value), str):
            raise SpecError([Fault(key, "this secret is not text. Give a string or a number.")])
        if faults := list(unfit_values({key: text})):
            raise SpecError(faults)
        self.secrets.variables[key] = text
        return SECRET


def _replacing_outputs(value: Any, key: str, replace: Callable[[str, pulumi.Output[Any]], object]) -> Any:
    if isinstance(value, Mapping):
        return {name: _replacing_outputs(value[name], f"{key}.{name}", replace) for name in value}
    if isinstance(value, list | tuple):
        return [_replacing_outputs(item, f"{key}[{index}]", replace) for index, item in enumerate(value)]
    return replace(key[1:], value) if isinstance(value, pulumi.Output) else value


def _stand_in(key: str, variable: str) -> str:
    """A valid value, and for each host another."""
    if not (found := _ADDRESS_OR_IMAGE.fullmatch(key)):
        return variable
    if found[2] == "clusterAddress":
        return str(ipaddress.IPv4Address(int(found[1])))
    return f"unknown-{found[1] or 'image'}"


def _check_api_key(name: str, key: object) -> None:
    if not (isinstance(key, str) and re.fullmatch(r"[!-~]+", key)):
        raise SpecError([Fault(name, "an HTTP header cannot carry it. Use ASCII, without spaces.")])

"""The whole stack, and the one way to parse it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field, PrivateAttr, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from ..contract.secret_variables import SECRET
from . import group_rules, monitoring_rules, rules
from .container import Container
from .derived import SECRET_VARIABLES, flag_faults, variable_faults
from .descriptions import descriptions
from .errors import Fault, SpecError, set_secret
from .flags import flag_name
from .group_keys import in_order, keys_of_group
from .groups import DEFAULT_GROUP, Group, GroupName, Pairing
from .hardware import Docker, Driver, Fabric
from .hosts import Host, Ssh
from .limits import MAX_GROUPS, MAX_HOSTS, unfit_values
from .model import Model
from .monitoring import Monitoring
from .proxy import Proxy
from .router import Router
from .serve import Serve
from .unknown_keys import advice, dotted, section_at
from .values import AbsolutePath, Document, OneOrMany, PlatformName, Section

SECRET_KEYS = {
    "apiKey": "The key that clients must send as a bearer token.",
    "previousApiKey": "A second key that is accepted too, while clients move over to `apiKey`.",
    "hubToken": "The token for `model.source`.",
    "registryToken": "The password or token that goes with `container.registryUser`.",
    "proxyPassword": "The password that goes with `proxy.user`.",
    "alertWebhook": "A URL to post [alerts](monitoring.md) to.",
    "alertEmail": "Addresses to send alerts to, with commas between them.",
    "smtpPassword": "The password that goes with `monitoring.alerts.email.user`.",
}


class Checks(Section):
    waive: Annotated[list[str], OneOrMany] = []
    """Checks that should not stop `up`. Write the id from the check's message, as `ID` or `HOST:ID`."""


class ClusterSpec(Section):
    platform: PlatformName
    """The kind of accelerator."""
    hosts: Annotated[list[Host], Field(min_length=1, max_length=MAX_HOSTS)]
    """The servers. Without `groups`, the first is the head."""
    ssh: Ssh = Ssh()
    """How to log in. `~/.ssh/config` applies."""
    driver: Driver = Driver()
    """The driver that the hosts must run."""
    docker: Docker = Docker()
    """What `up` may do for [a host without Docker](servers.md#installing-docker)."""
    fabric: Fabric = Fabric()
    """The network between the cards of different hosts."""
    container: Container
    """The image and the container's options."""
    model: Model
    """The model's files and name. It may be left out if every group has its own."""
    serve: Serve = Serve()
    """How vLLM runs: its port, parallel sizes, flags and variables."""
    groups: Annotated[dict[GroupName, Group], Field(max_length=MAX_GROUPS)] = {}
    """[Several engines](groups.md), by name. Default: one, named `cluster`, on all hosts."""
    router: Router | None = None
    """[One URL](groups.md) in front of all groups."""
    monitoring: Monitoring | None = None
    """[Prometheus, Alertmanager and Grafana](monitoring.md), on one of the hosts."""
    proxy: Proxy | None = None
    """An HTTP proxy for [downloads](weights.md#through-a-proxy). The engine does not use it."""
    checks: Checks = Checks()
    """The [checks](checks.md) that run before anything changes."""
    observe: bool = True
    """Look for changes that were made on the hosts by other means, so that `up` can repair them.
    Set it to false where `pulumi preview` cannot reach the hosts. `up` then makes no such repairs either."""
    state_dir: AbsolutePath | None = None
    """Where each host keeps this program's own files, such as logs.
    Default: `/var/lib/vllm-cluster` for root, else `/home/USER/.vllm-cluster`."""
    _pairing: Pairing | None = PrivateAttr(None)

    @property
    def pairing(self) -> Pairing | None:
        """Only in the spec of one prefill or decode group."""
        return self._pairing


def misplaced_secret(key: str) -> Fault:
    return Fault(
        key, f"a secret here would reach the state in clear. Only {', '.join(SECRET_KEYS)} may be secret."
    )


def parse_spec(config: Mapping[str, Any]) -> ClusterSpec:
    """Validate a stack's keys, less its secrets. Raises SpecError with every fault."""
    spec = _parse_keys(config)
    if faults := list(group_rules.hosts_are_known(spec)):
        raise SpecError(faults)
    groups = specs_of_groups(spec)
    if faults := [*group_rules.between(spec, groups), *monitoring_rules.faults(spec, groups)]:
        raise SpecError(faults)
    return spec


def specs_of_groups(spec: ClusterSpec) -> dict[str, ClusterSpec]:
    """In their order, each as a stack that has this group alone."""
    if not spec.groups:
        return {DEFAULT_GROUP: spec.model_copy(update={"router": None, "monitoring": None})}
    config, specs, faults = config_of(spec), {}, []
    by_name = {host["name"]: host for host in config["hosts"]}
    for name in in_order(spec.groups, list(by_name)):
        try:
            specs[name] = _parse_keys(keys_of_group(config, by_name, name, spec.groups[name]))
        except SpecError as error:
            faults += [Fault(f"groups.{name}.{key}", message) for key, message in error.faults]
        except ValueError as error:
            faults.append(Fault(f"groups.{name}.serve.args", str(error)))
    if faults:
        raise SpecError(faults)
    _pair(spec.groups, specs)
    return specs


def _pair(groups: Mapping[str, Group], specs: Mapping[str, ClusterSpec]) -> None:
    shapes = {(own.model.served_name, groups[name].role): own.serve.parallel for name, own in specs.items()}
    for name, own in specs.items():
        prefill, decode = (shapes.get((own.model.served_name, half)) for half in ("prefill", "decode"))
        if (role := groups[name].role) and prefill and decode:
            own._pairing = Pairing(role, prefill, decode)


def _parse_keys(config: Mapping[str, Any]) -> ClusterSpec:
    faults = list(unfit_values(config))
    reported = {fault.key for fault in faults}
    faults += [Fault(key, set_secret(key)) for key in SECRET_KEYS if key in config]
    public = {key: _without_blanks(value) for key, value in config.items() if key not in SECRET_KEYS}
    public = {key: value for key, value in public.items() if value is not None}
    own_models = [_mapping(group).get("model") for _, group in sorted(_mapping(public.get("groups")).items())]
    borrows = "model" not in public and bool(own_models) and all(own_models)
    # No group inherits it then, so any will do.
    public |= {"model": own_models[0]} if borrows else {}
    spec = None
    try:
        spec = ClusterSpec.model_validate(public)
    except ValidationError as error:
        found = (one for one in error.errors() if not (borrows and one["loc"][0] == "model"))
        faults += [fault for fault in map(_explain, found) if fault.key not in reported]
    faults += [*_set_by_hand(public), *_broken_rules(public, spec)]
    if faults or spec is None:
        raise SpecError(faults)
    return spec


def config_of(spec: ClusterSpec) -> Document:
    """The keys that `parse_spec` makes this spec of."""
    config = spec.model_dump(by_alias=True, exclude_defaults=True)
    if spec.container.shm_size:
        config["container"]["shmSize"] = f"{spec.container.shm_size}m"
    return config


def _without_blanks(section: Any) -> Any:
    # `env:` with every line below it commented out is null.
    if isinstance(section, Mapping):
        return {key: value for key, value in section.items() if value is not None}
    return section


_RULES: list[tuple[Callable[..., Iterator[Fault]], list[str]]] = [
    (rules.duplicate_hosts, ["hosts"]),
    (rules.parallel_fits_hosts, ["serve.parallel", "hosts"]),
    (rules.hosts_fit_platform, ["platform", "hosts"]),
    (rules.driver_fits_platform, ["platform", "driver"]),
    (rules.fabric_fits_platform, ["platform", "fabric"]),
    (rules.container_fits_platform, ["platform", "container"]),
    (rules.container_is_consistent, ["container"]),
    (rules.model_is_consistent, ["model", "hosts"]),
    (rules.adapters_are_consistent, ["model", "serve.args"]),
    (rules.ports_differ, ["serve.port", "serve.ports", "serve.metrics_port"]),
]


def _broken_rules(config: Mapping[str, Any], spec: ClusterSpec | None) -> Iterator[Fault]:
    for rule, keys in _RULES:
        # Each group is held to this one by itself.
        if rule is rules.parallel_fits_hosts and config.get("groups"):
            continue
        with suppress(ValidationError):
            yield from rule(*(_part(key, config, spec) for key in keys))


def _part(key: str, config: Mapping[str, Any], spec: ClusterSpec | None) -> Any:
    """The value at a dotted key: from the spec, or validated alone when the whole is invalid."""
    valid: Any = spec
    raw: Any = config
    owner: Any = ClusterSpec
    for name in key.split("."):
        field = owner.model_fields[name]
        owner, valid, raw = field.annotation, getattr(valid, name, None), _mapping(raw).get(name)
    if spec is not None:
        return valid
    if raw is None and not field.is_required():
        return field.default
    return TypeAdapter(field.rebuild_annotation()).validate_python(raw)


def _set_by_hand(config: Mapping[str, Any]) -> Iterator[Fault]:
    serve = _mapping(config.get("serve"))
    yield from flag_faults("serve.args", {flag_name(name): None for name in _mapping(serve.get("args"))})
    yield from variable_faults("serve.env", _variables(serve))
    hosts = config.get("hosts")
    for index, host in enumerate(hosts if isinstance(hosts, list) else []):
        yield from variable_faults(f"hosts[{index}].env", _variables(host))


def _variables(section: Any) -> Document:
    """Less a hub's token that is secret, as it is refused only for being in clear."""
    env = _mapping(_mapping(section).get("env"))
    return {
        name: env[name] for name in env if (env[name], SECRET_VARIABLES.get(name)) != (SECRET, "hubToken")
    }


def _mapping(value: Any) -> Document:
    return {str(key): item for key, item in value.items()} if isinstance(value, Mapping) else {}


def _explain(error: ErrorDetails) -> Fault:
    path = [part for part in error["loc"] if part != "[key]"]
    key = dotted(path)
    kind, name = error["type"], str(path[-1])
    if kind == "extra_forbidden" and key == "proxy.password":
        return Fault(key, set_secret("proxyPassword"))
    if kind == "extra_forbidden" and key == "monitoring.alerts.email.password":
        return Fault(key, set_secret("smtpPassword"))
    if kind == "model_type" and key == "proxy":
        # What was found may hold a password.
        return Fault(key, "it should be a map of keys. Write `{url: http://proxy.example.com:3128}`.")
    if kind == "extra_forbidden" and name == "password":
        return Fault(
            key, "passwords are not used. Run `ssh-copy-id USER@HOST` for each host, and remove this."
        )
    if kind == "extra_forbidden" and name in SECRET_KEYS:
        return Fault(key, set_secret(name))
    if kind == "extra_forbidden":
        return Fault(key, f"unknown key. {advice(ClusterSpec, path, error['input'], list(SECRET_KEYS))}")
    if kind == "missing":
        return Fault(key, f"missing. Add it: {descriptions(section_at(ClusterSpec, path[:-1]))[name]}")
    if kind == "value_error":
        return Fault(key, str(error["ctx"]["error"]))
    wanted = "Input should be a map of keys" if kind in ("model_type", "dict_type") else error["msg"]
    found = error["input"]
    shown = f"a {type(found).__name__}" if isinstance(found, list | dict) else f"`{str(found)[:80]}`"
    return Fault(key, f"found {'no value' if found is None else shown}. {wanted.replace('Input', 'It')}.")

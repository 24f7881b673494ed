"""One rule says which variables look like secrets, for stacks and for imports."""

import pytest

from lab.configs import plan_of
from tests.importer.importing import NVIDIA, ONE, imported
from tests.support import quick_config
from vllm_cluster.plan.warnings import exposure_warnings


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("WANDB_KEY", "hunter2", True),
        ("DB_PASSWORD", "hunter2", True),
        ("PROXY", "http://me:hunter2@proxy.example:3128", True),
        ("PROXY", "http://proxy.example:3128", False),
        ("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", False),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/keys/a.json", False),
        ("TOKENIZERS_PARALLELISM", "false", False),
    ],
)
def test_a_stack_warns_of_what_an_import_leaves_out(name, value, is_secret):
    plan = plan_of(quick_config(serve={"env": {name: value}}), api_key=True)
    warnings = exposure_warnings(plan)
    kept = imported(f"export {name}={value}\nvllm serve org/m", *ONE, *NVIDIA).spec.serve.env

    assert plan.head.env[name] == value
    assert [warning.split()[0] for warning in warnings] == [f"serve.env.{name}"] * is_secret
    assert "hunter2" not in str(warnings)
    assert (name not in kept) == is_secret


def test_a_hosts_own_variables_are_warned_of():
    config = quick_config()
    config["hosts"][1]["env"] = {"WANDB_KEY": "hunter2"}

    [warning] = exposure_warnings(plan_of(config, api_key=True))

    assert warning.startswith("hosts[1].env.WANDB_KEY ")

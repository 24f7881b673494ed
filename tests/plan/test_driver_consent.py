"""What a preview says of driver.allow."""

import pytest

from lab.configs import plan_of, stack_config
from vllm_cluster.plan.requests import driver


@pytest.mark.parametrize("allow", [["downgrade"], ["downgrade", "reboot"], ["downgrade", "install"]])
def test_a_downgrade_is_promised_only_with_install(allow):
    text = " ".join(driver.warnings(plan_of(stack_config("ascend", driver={"allow": allow}))))
    assert ("downgrade a newer one" in text) == ("install" in allow)
    assert ("does nothing without `install`" in text) == ("install" not in allow)

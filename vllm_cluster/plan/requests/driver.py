"""The request of the driver step, which is for one host."""

from ...agent.checks import waivers
from ...contract.cards import Hardware
from ...contract.driver import Package, Request, Wanted
from ...contract.router import Rolling
from ...platforms import platform_for
from ..types import Node, Plan


def request(plan: Plan, node: Node, rolling: Rolling | None = None) -> Request | None:
    """None when the stack allows no change at all."""
    if not may_install(plan):
        return None
    platform = plan.spec.platform
    return Request(*node.target, plan.cluster, platform, wanted(plan, node), waived_on(plan, node), rolling)


def hardware(plan: Plan, node: Node) -> Hardware:
    return Hardware(
        plan.spec.platform,
        node.cards,
        spans_hosts=platform_for(plan.spec).uses_fabric,
        tls=platform_for(plan.spec).fabric_tls,
        driver=plan.spec.driver.version,
        firmware=plan.spec.driver.firmware,
        waived=waived_on(plan, node),
        may_install=may_install(plan),
    )


def may_install(plan: Plan) -> bool:
    """Also true for `reboot` alone, which finishes an install that was made by hand."""
    return bool({"install", "reboot"} & set(plan.spec.driver.allow))


def warnings(plan: Plan) -> list[str]:
    driver = plan.spec.driver
    effective, useless = set(driver.allow), []
    if "downgrade" in effective and "install" not in effective:
        effective.remove("downgrade")
        useless.append("driver.allow: `downgrade` does nothing without `install`. Add that too.")
    if not may_install(plan):
        return useless
    versions = f"driver {driver.version}" + (f" and firmware {driver.firmware}" if driver.firmware else "")
    words = {"install": "install them" if driver.firmware else "install it"}
    words |= {"downgrade": "downgrade a newer one", "reboot": "reboot the host"}
    acts = ", ".join(text for consent, text in words.items() if consent in effective)
    warning = f"driver.allow: on a host that does not run {versions}, `up` will stop this service, {acts}."
    return [*useless, warning]


def wanted(plan: Plan, node: Node) -> Wanted:
    driver = plan.spec.driver
    packages = {part: Package(named.path, named.sha256) for part, named in driver.packages if named}
    return Wanted(driver.version, driver.firmware, sorted(driver.allow), packages, tuple(node.siblings))


def waived_on(plan: Plan, node: Node) -> list[str]:
    """The ids of the checks that are waived for this host."""
    return waivers.ids_on(node.name, plan.spec.checks.waive)

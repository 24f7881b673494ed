"""From a host's state to the changes that it needs."""

import os

import pytest

from vllm_cluster.agent import versions
from vllm_cluster.agent.accelerators.ascend.driver import AscendDriver, verify_name
from vllm_cluster.agent.accelerators.nvidia import repository
from vllm_cluster.agent.driver.decide import needed
from vllm_cluster.agent.driver.vendor import State, Versions
from vllm_cluster.agent.host import repositories
from vllm_cluster.agent.report import Refusal

NEW, OLD, FIRMWARE, OLD_FIRMWARE = "25.5.2", "25.2.0", "7.8.0.7.220", "7.7.0.6.236"


def test_versions_order():
    ordered = ["23.0.7", "24.1.rc2", "24.1.RC2.2", "24.1.rc3", "24.1.0", "24.1.0.3", "25.0.rc1.1", "25.2.0"]
    ordered += ["25.3.rc1.b020", "25.3.RC1", "25.5.2", "25.10.0", "26.0.rc1"]
    assert all(map(versions.older, ordered, ordered[1:]))
    assert versions.same("25.3.RC1", "25.3.rc1") and versions.older("v0.13.0rc3", "0.13.0")
    assert versions.in_branch("580.65.06", "580") and not versions.in_branch("580.65.06", "580.6")


@pytest.mark.parametrize(
    "state, parts",
    [
        (State(Versions(NEW, NEW), Versions(FIRMWARE, FIRMWARE)), ""),
        (State(), "driver firmware reboot"),
        (State(Versions(OLD, OLD), Versions(OLD_FIRMWARE, OLD_FIRMWARE)), "firmware driver reboot"),
        (State(Versions(OLD, OLD), Versions(FIRMWARE, OLD_FIRMWARE)), "driver reboot"),
        (State(Versions(NEW, OLD), Versions(FIRMWARE, FIRMWARE)), "reboot"),
        (State(Versions(NEW, NEW), Versions(FIRMWARE, OLD_FIRMWARE)), "reboot"),
        # Flashed at the factory, so no package is on record.
        (State(Versions(NEW, NEW), Versions(None, FIRMWARE)), ""),
        # Silent tools are no reason to flash or to reboot.
        (State(Versions(NEW, None)), ""),
        (State(Versions(NEW, None), awaits_reboot=True), "firmware reboot"),
        (State(Versions(NEW, None), interrupted="driver"), "driver firmware reboot"),
        (
            State(Versions(NEW, NEW), Versions(FIRMWARE, OLD_FIRMWARE), interrupted="firmware"),
            "firmware reboot",
        ),
        # Cut off between the two installers of an upgrade's second try.
        (
            State(Versions(OLD, OLD), Versions(OLD_FIRMWARE, OLD_FIRMWARE), interrupted="firmware"),
            "firmware driver reboot",
        ),
    ],
)
def test_ascend_changes(state, parts):
    assert [change.part for change in needed(AscendDriver(), state, NEW, FIRMWARE)] == parts.split()


def test_only_an_older_version_needs_consent_to_downgrade():
    def consents(installed):
        return needed(AscendDriver(), State(Versions(installed, installed)), NEW, None)[0].consents

    assert consents("26.0.rc1") == ("install", "downgrade")
    assert consents("25.5.rc1") == ("install",)


def test_a_package_that_holds_something_else_is_refused():
    verify_name("driver", "/x/Ascend-hdk-910b-npu-driver_25.3.rc1_linux-x86-64.run", "25.3.RC1")
    verify_name("driver", "/x/renamed.run", NEW)
    with pytest.raises(Refusal, match=r"holds driver 25\.2\.0"):
        verify_name("driver", "/x/Ascend-hdk-910b-npu-driver_25.2.0_linux-aarch64.run", NEW)
    with pytest.raises(Refusal, match="holds firmware"):
        verify_name("driver", f"/x/Ascend-hdk-910b-npu-firmware_{FIRMWARE}.run", FIRMWARE)


def test_dnf_gives_the_newest_driver_that_has_a_fabric_manager(tmp_path, monkeypatch):
    listing = """Available Packages
cuda-drivers.x86_64   3:570.86.15-1.el9    cuda
cuda-drivers.x86_64   3:570.124.06-1.el9   cuda
cuda-drivers.x86_64   3:570.133.20-1.el9   cuda
nvidia-fabric-manager.x86_64
                      570.124.06-1         cuda
nvidia-fabric-manager.x86_64  570.86.15-1  cuda
"""
    (tmp_path / "dnf").write_text(f"#!/bin/sh\necho '{listing}'\n")
    (tmp_path / "dnf").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(repositories, "manager", lambda: "dnf")
    command = repository.install_command(repository.driver_packages("570", with_fabric_manager=True))
    assert command[-2:] == ["cuda-drivers-3:570.124.06-1.el9", "nvidia-fabric-manager-570.124.06-1"]
    with pytest.raises(Refusal, match=r"no fabric manager 570\.133\.20"):
        repository.driver_packages("570.133.20", with_fabric_manager=True)

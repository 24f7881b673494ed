"""Brings one host to the stack's driver and firmware. A run that is cut off anywhere finishes on the next."""

import time
from collections.abc import Callable
from contextlib import suppress

from ..agent.driver import change, record
from ..contract.driver import Host, Pending, Request
from ..contract.findings import Finding
from ..remote import HostError, Session, connect
from ..remote.session import Unreachable
from .driver_packages import local_faults, upload
from .findings import enforce, from_agents
from .output import progress
from .rolling import taken_out

# A server with terabytes of memory and new firmware takes a long time to boot.
_BOOT_SECONDS = 30 * 60
_DEVICE_SECONDS = 5 * 60
_POLL_SECONDS = 2


def run(request: Request) -> None:
    with connect([request], progress) as fleet:
        session = fleet.head
        pending = session.call(change.pending, request, record.boot_id() or None)
        _refuse_obstacles(request, pending)
        if not pending.parts and not pending.unfinished:
            return
        if pending.parts:
            _install(session, request, pending)
        if "reboot" in pending.parts or session.call(change.awaits_reboot, request):
            _reboot(session, request)
        _wait(lambda: session.call(change.is_up, request), _DEVICE_SECONDS)
        running = session.call(change.finish, request)
        print(f"{session.name}: {running}, since {time.strftime('%Y-%m-%d %H:%M:%S %z')}")


def _refuse_obstacles(host: Host, pending: Pending) -> None:
    faults = local_faults(host.driver.packages, pending.uploads)
    findings = pending.findings + [Finding("driver-package", fault) for fault in faults]
    enforce(from_agents({host.name: findings}), host.waived, "The driver was left as it is.")


def _install(session: Session[Host], host: Request, pending: Pending) -> None:
    for part in pending.uploads:
        upload(session, part, host.driver.packages[part])
    session.call(change.rehearse, host, pending.parts)
    session.call(change.refuse_strangers, host, pending.parts)
    # The routers' own checks keep a stopped engine out, until the endpoint step has probed it.
    with taken_out(host.rolling, progress, put_back=False):
        session.call(change.hold_engines, host)
    session.call(change.install, host, pending.parts)


def _reboot(session: Session[Host], host: Host) -> None:
    if "reboot" not in host.driver.allow:
        raise HostError(f"{session.name}: the install is done. Reboot the host, then run `pulumi up` again.")
    session.call(change.refuse_strangers, host)
    before = session.call(record.boot_id)
    progress(f"{session.name}: rebooting")
    with suppress(Unreachable):
        session.call(change.reboot)
    if not _wait(lambda: _boot_id(session) not in (None, before), _BOOT_SECONDS):
        raise HostError(
            f"{session.name}: not back {_BOOT_SECONDS // 60} minutes after its reboot. "
            "Look at its console. When it is up, `pulumi up` finishes the change."
        )


def _boot_id(session: Session[Host]) -> str | None:
    try:
        session.patience = 30
        return session.open().call(record.boot_id)
    except Unreachable:
        return None
    finally:
        session.patience = None


def _wait(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if condition():
            return True
        time.sleep(_POLL_SECONDS)
    return False

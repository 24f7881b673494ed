"""Why a run failed. Each node diagnoses its own log, and the head chooses among their findings."""

from __future__ import annotations

import json
import sys
import threading
from dataclasses import replace
from typing import Callable, Mapping

from ...contract import metrics
from ...contract.codec import from_json
from ...contract.status import Cause, Failure, Report
from ..host import shell

_SECONDS = 60


def look_for(run: str, zipapp: str, found: Callable[[Cause], None]) -> None:
    """In a process of its own, so that neither the next start nor the supervisor's size suffers."""

    def diagnose() -> None:
        answer = shell.run([sys.executable, zipapp, "first-cause", run], _SECONDS)
        if answer.ok and answer.stdout:
            found(from_json(Cause, json.loads(answer.stdout)))

    threading.Thread(target=diagnose, daemon=True).start()


def explained(failure: Failure, reports: Mapping[str, Report]) -> Failure:
    """What merely follows from a failure counts only on the host that failed first."""
    found = [
        (report.cause.secondary, name != failure.member, name, report.cause.id)
        for name, report in reports.items()
        if report.cause and report.cause.run == failure.run
    ]
    if not found or failure.cause == metrics.HOST_LOST:
        return failure
    secondary, elsewhere, member, cause = min(found)
    if secondary and (elsewhere or failure.cause):
        return failure
    return replace(failure, cause=cause, member=member)

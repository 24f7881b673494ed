"""Prints the diagnosed cause of one run, from a node's own log. The supervisor runs it in the container.

It travels in the agent's zip file with `diagnosis/`. Under a Python that is too old for those, it fails,
and the cause stays unknown.
"""

import sys

from .agent.engine import logs
from .agent.host.folder import Folder
from .contract.codec import dumps
from .contract.status import Cause
from .diagnosis import diagnose
from .diagnosis.signatures import signatures


def main(folder: str, run: str) -> None:
    # A log also stops short when another host fails, so its end says nothing.
    for finding in diagnose({"": logs.of_run(Folder(folder), run)}, ended=False).findings[:1]:
        sys.stdout.write(dumps(Cause(run, finding.id, signatures()[finding.id].consequence)))

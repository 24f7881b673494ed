"""A first start does not wait for the image's vLLM to be asked, so its answers are judged afterwards.

Not beside the start: on Ascend, the container that asks could take the cards from the engine's.
"""

from collections.abc import Callable
from dataclasses import replace

from ..agent.preflight import postponed
from ..contract.preflight import Postponed
from ..contract.service import ServiceHost
from ..remote import Fleet, HostError
from .activation import NotServed
from .findings import enforce
from .image_findings import ask, of_image, once_each
from .output import warn

_NOT_UP = "The service did not come up. Mend that, then run `pulumi up` again."


def start_then_ask(fleet: Fleet[ServiceHost], question: Postponed, start: Callable[[], None]) -> None:
    request, failure = question.request, None
    try:
        start()
    except NotServed as error:
        failure = error
    try:
        report = ask(fleet.head, request.hosts)
    except HostError as error:
        if failure:
            raise failure from None
        warn(str(error))
        return
    findings = once_each(list(of_image(request, report, question.model)))
    # What serves cannot be refused any more.
    enforce(
        findings if failure else [replace(one, level="warning") for one in findings], request.waive, _NOT_UP
    )
    if failure:
        options = report.facts.options if report.facts else None
        if not options or "middleware" in options:
            raise failure
        # Only now does the supervisor know to leave that flag out.
        start()
    fleet.head.call(postponed.keep, None)

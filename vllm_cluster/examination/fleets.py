"""Sessions for one part of the checks."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from ..remote import Fleet, Session
from ..remote.session import T
from ..steps.output import progress


def unopened(hosts: Iterable[T]) -> closing[Fleet[T]]:
    """For checks that log in by themselves, and report the hosts that do not answer."""
    return closing(Fleet(Session(host, progress) for host in hosts))


@contextmanager
def answering(hosts: Iterable[T]) -> Iterator[Fleet[T]]:
    with unopened(hosts) as fleet:
        yield Fleet(fleet.attempt(lambda host: host.open())[0].values())

"""All hosts at once: every one is tried, and every failure is reported together."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from .session import Session
from .sharing import Role
from .ssh import HostError

T = TypeVar("T")


class Fleet:
    def __init__(self, sessions: Iterable[Session]) -> None:
        self.sessions = list(sessions)

    def __iter__(self) -> Iterator[Session]:
        return iter(self.sessions)

    def __getitem__(self, name: str) -> Session:
        return next(session for session in self.sessions if session.name == name)

    @property
    def head(self) -> Session:
        return self.sessions[0]

    def attempt(self, work: Callable[[Session], T]) -> tuple[dict[str, T], dict[str, HostError]]:
        """Results and failures, each by host name."""
        with ThreadPoolExecutor(max(1, len(self.sessions))) as pool:
            futures = {session.name: pool.submit(work, session) for session in self.sessions}
        results, failures = {}, {}
        for name, future in futures.items():
            try:
                results[name] = future.result()
            except HostError as failure:
                failures[name] = failure
        return results, failures

    def each(self, work: Callable[[Session], T]) -> dict[str, T]:
        results, failures = self.attempt(work)
        if failures:
            raise HostError("\n".join(map(str, failures.values())))
        return results

    def close(self) -> None:
        for session in self.sessions:
            session.close()


@contextmanager
def connect(
    targets: Sequence[Mapping[str, Any]],
    on_progress: Callable[[str], None] | None = None,
    role: Role = "join",
) -> Iterator[Fleet]:
    fleet = Fleet(Session(target, on_progress, role) for target in targets)
    try:
        fleet.each(Session.open)
        yield fleet
    finally:
        fleet.close()

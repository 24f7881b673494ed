"""A cluster's folder on a host. docs/architecture.md describes each file.

The container can write there, so the host reaches it only through this class, which follows no link.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import json
import os
import shutil
import stat
import tempfile
import threading
from pathlib import Path
from typing import IO, Any, Iterator, TypeVar

from ...contract import files
from ...contract.codec import dumps, from_json
from ...contract.files import File
from ..report import progress
from . import nofollow, spares

T = TypeVar("T")


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    @property
    def private(self) -> Folder:
        """The host's own folder, which no container mounts. It holds the names in `files.PRIVATE`."""
        return Folder(files.private_folder(str(self.path)))

    def load(self, file: File[T]) -> T | None:
        """None if it is missing or damaged."""
        try:
            with self.open(file.name) as source:
                return from_json(file.kind, json.load(source))
        except (OSError, ValueError, TypeError):
            return None

    def save(self, file: File[T], value: T, mode: int = 0o644, durable: bool = True) -> None:
        data = dumps(value, indent=1).encode()
        try:
            self.write_bytes(file.name, data, mode, durable)
        except OSError:
            if not (file.vital and spares.replace(self.path / file.name, data)):
                raise

    def set_aside(self, *vital: File[Any]) -> None:
        """Makes their spares, if there is room."""
        for name in (name for file in vital for name in spares.of(file.name)):
            if not os.path.lexists(self.path / name):
                with contextlib.suppress(OSError):
                    self.write_bytes(name, spares.blank(), durable=False)

    def write_problem(self) -> str | None:
        """Tried, since free blocks say nothing of inodes, quotas and what is reserved for root."""
        try:
            with tempfile.TemporaryFile(dir=self.path) as file:
                file.write(spares.blank())
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            advice = "Its disk is full: free some space" if full else "Mend its disk"
            return f"{self.path} cannot be written ({error.strerror}). {advice}"
        return None

    def is_at(self, path: str | None) -> bool:
        return path is not None and os.path.realpath(path) == os.path.realpath(self.path)

    def unwritable_place(self) -> str | None:
        """What keeps this login from making the folder, or from writing in it."""
        places = map(nearest_existing, (self.path, self.private.path))
        return next(
            (at for at in places if not os.path.isdir(at) or not os.access(at, os.W_OK | os.X_OK)), None
        )

    def open(self, name: str) -> IO[bytes]:
        """For reading."""
        try:
            return self._home_of(name)._open(name)
        except FileNotFoundError:
            if name in files.PRIVATE and not self._has_private_agent():
                return self._open(name)
            raise

    def read_text(self, name: str) -> str | None:
        try:
            with self.open(name) as source:
                return source.read().decode()
        except FileNotFoundError:
            return None

    def names(self, directory: str) -> list[str]:
        with contextlib.suppress(FileNotFoundError), self._home_of(directory)._inside(directory) as here:
            return sorted(os.listdir(here))
        return []

    def write_bytes(self, name: str, data: bytes, mode: int = 0o644, durable: bool = True) -> None:
        """Readers see the old content or the new, also after a power cut when `durable`."""
        home = self._home_of(name)
        with home._reach(name, make=True) as path:
            temporary = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
            _remove(temporary)
            try:
                with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                    file.write(data)
                    if durable:
                        file.flush()
                        os.fsync(file.fileno())
                home.give_to_owner(temporary)
                temporary.replace(path)
            except OSError:
                with contextlib.suppress(OSError):
                    temporary.unlink()
                raise

    def link(self, name: str, target: str) -> None:
        with self._reach(name) as path:
            temporary = path.with_name(f".{path.name}.link")
            _remove(temporary)
            temporary.symlink_to(target)
            temporary.replace(path)

    def move(self, name: str, new_name: str) -> None:
        source, target = self._home_of(name), self._home_of(new_name)
        with source._reach(name) as old, target._reach(new_name, make=True) as new:
            old.replace(new)

    def make(self, name: str) -> Path:
        """The path may be redirected afterwards, so the host uses it only for a private name."""
        home = self._home_of(name)
        if not (home.path / name).is_dir():
            with home._inside(name, make=True):
                pass
        return home.path / name

    def remove(self, name: str) -> None:
        """A file, a link, or a folder with all that it holds."""
        for home in {self, self._home_of(name)}:
            with contextlib.suppress(FileNotFoundError), home._reach(name) as path:
                _remove(path)

    def adopt_private_files(self) -> None:
        """Earlier versions kept them here. Once the host has an agent of its own, none is believed here."""
        if self._has_private_agent():
            return
        for name in files.PRIVATE:
            with contextlib.suppress(OSError), self._open(name) as source:
                if not (self.private.path / name).exists():
                    self.write_bytes(name, source.read())
            with contextlib.suppress(OSError), self._reach(name) as path:
                _remove(path)

    def give_to_owner(self, path: str | Path) -> None:
        """The container runs as root, but the login user must be able to read and remove its files."""
        if os.geteuid() == 0:
            owner = self.path.stat()
            os.lchown(path, owner.st_uid, owner.st_gid)

    @contextlib.contextmanager
    def lock(self, name: str = "change", quiet: bool = False) -> Iterator[int]:
        """Held by each step that changes the host, since one from a cancelled `up` may still be running."""
        with contextlib.ExitStack() as holding:
            with self._inside(f"locks/{name}", make=True) as directory:
                descriptor = holding.enter_context(locked(directory, quiet))
            yield descriptor

    def is_locked(self, name: str) -> bool:
        try:
            with self._inside(f"locks/{name}") as directory:
                descriptor = os.open(directory, os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False

    def _home_of(self, name: str) -> Folder:
        is_private = name.partition("/")[0] in files.PRIVATE and not self.path.name.endswith(
            files.PRIVATE_SUFFIX
        )
        return self.private if is_private else self

    def _has_private_agent(self) -> bool:
        return os.path.lexists(self.private.path / files.AGENT)

    def _open(self, name: str) -> IO[bytes]:
        with self._reach(name) as path:
            return open(nofollow.open_file(path), "rb")

    @contextlib.contextmanager
    def _reach(self, name: str, make: bool = False) -> Iterator[Path]:
        *above, last = self._parts_of(name)
        with self._naming(name), self._held(above, make) as here:
            yield here / last

    @contextlib.contextmanager
    def _inside(self, name: str, make: bool = False) -> Iterator[Path]:
        with self._naming(name), self._held(self._parts_of(name), make) as here:
            yield here

    def _held(self, parts: list[str], make: bool) -> contextlib.AbstractContextManager[Path]:
        if make:
            self.path.mkdir(exist_ok=True)
        return nofollow.held(self.path, parts, self.give_to_owner if make else None)

    def _parts_of(self, name: str) -> list[str]:
        """A name may hold an id that was read from the folder."""
        parts = list(Path(name).parts)
        if not parts or parts[0].startswith("/") or ".." in parts:
            raise OSError(errno.EINVAL, f"Not a name within {self.path}", name)
        return parts

    @contextlib.contextmanager
    def _naming(self, name: str) -> Iterator[None]:
        """A failed write names no file, and a held path means nothing to the user."""
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), str(self.path / name)) from None


def _remove(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISDIR(path.lstat().st_mode):
            # Root's files in a cache may be beyond the login user.
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()


def nearest_existing(path: str | Path) -> str:
    return next(str(place) for place in (Path(path), *Path(path).parents) if os.path.exists(place))


@contextlib.contextmanager
def locked(directory: str | Path, quiet: bool = False) -> Iterator[int]:
    """Yields the descriptor: a child that inherits it keeps the lock."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not quiet:
                progress("waiting for a step of an earlier run to end")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)

"""Every file that the package writes is first written aside, and gets its name only once it is whole."""

import contextlib
import itertools
import os
import secrets
import shutil
import sys
from pathlib import Path

# The command uses the same prefix and the same locks, so neither removes a file that the other is writing.
_PREFIX = ".levee-staging-"

if sys.platform == "win32":

    def _lock(descriptor: int, *, wait: bool) -> bool:
        return False

else:
    import fcntl

    def _lock(descriptor: int, *, wait: bool) -> bool:
        """The lock tells other processes that the file is in use. Not every file system has locks."""
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except OSError:
            return False
        return True


def _remove_abandoned(directory: Path) -> None:
    for path in directory.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), path.open("r+b") as file:
            if _lock(file.fileno(), wait=False):
                path.unlink()


class StagedFile:
    """Write to `file`. Unless it is committed, it vanishes at the end of the `with` block.

    That of a killed process vanishes with the next StagedFile in its directory.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        try:
            _remove_abandoned(self.path.parent)
            self._create()
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None

    def _create(self) -> None:
        while True:
            self._staged = self.path.with_name(f"{_PREFIX}{secrets.token_hex(4)}{self.path.suffix}")
            self.file = self._staged.open("x+b")
            is_locked = _lock(self.file.fileno(), wait=True)
            if self._staged.exists():  # Until it was locked, another process could take it for abandoned.
                break
            self.file.close()
        # A second descriptor keeps the lock after the writer has closed the file.
        self._lock_holder = os.dup(self.file.fileno()) if is_locked else None

    def __enter__(self) -> "StagedFile":
        return self

    def __exit__(self, *exception: object) -> None:
        self._staged.unlink(missing_ok=True)
        if self._lock_holder is not None:
            os.close(self._lock_holder)
        self.file.close()

    def commit(self) -> None:
        self._move_to(self.path)

    def commit_beside(self) -> Path:
        """Leaves the file of that name alone, and returns the name that this one got instead."""
        names = (self.path.with_suffix(f".incomplete-{number}{self.path.suffix}") for number in itertools.count(1))
        free = next(name for name in names if not name.exists())
        self._move_to(free)
        return free

    def _move_to(self, path: Path) -> None:
        self.file.close()
        with self._staged.open("rb") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, self._staged)
        self._staged.replace(path)

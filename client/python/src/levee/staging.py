"""Every file that the package writes is first written aside, and gets its name only once it is whole."""

import contextlib
import itertools
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from levee.exceptions import LeveeError

# The command uses the same prefix and the same locks, so neither removes a file that the other is writing.
_PREFIX = ".levee-staging-"
_EARLIER = ".earlier"
_FILE_LIST = ".levee-files"
MANIFEST_FILE = "manifest.json"
_MANIFEST_START = b'{\n  "levee_manifest"'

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


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _remove_abandoned(directory: Path) -> None:
    for path in directory.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), _opened(path) as descriptor:
            # The directory of a process that was killed in the middle of a commit holds earlier results.
            if _lock(descriptor, wait=False) and not (path / _EARLIER).exists():
                shutil.rmtree(path) if path.is_dir() else path.unlink()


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

    def would_replace(self) -> bool:
        return self.path.exists()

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


class StagedFolder:
    """Write the files that `names` lists, and the manifest, into `aside`. The rules are those of `levee submit --out`.

    A commit removes exactly the files that the earlier job has listed, and a file of the user's is never replaced.
    """

    def __init__(self, path: str | os.PathLike[str], names: list[str]) -> None:
        self.path = Path(path).resolve()
        self._names = [*names, MANIFEST_FILE]
        self._made_path = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        self._outdated()
        self.aside = self.path / f"{_PREFIX}{secrets.token_hex(4)}"
        self._cleanup = contextlib.ExitStack()
        with self._turn():
            _remove_abandoned(self.path)
            self.aside.mkdir()
            _lock(self._cleanup.enter_context(_opened(self.aside)), wait=True)
        (self.aside / _FILE_LIST).write_text("".join(f"{name}\n" for name in sorted(self._names)))

    def __enter__(self) -> "StagedFolder":
        return self

    def __exit__(self, *exception: object) -> None:
        if not (self.aside / _EARLIER).exists():
            shutil.rmtree(self.aside, ignore_errors=True)
        self._cleanup.close()
        if self._made_path:
            with contextlib.suppress(OSError):  # It goes only if it is empty.
                self.path.rmdir()

    def would_replace(self) -> bool:
        return bool(self._outdated())

    def commit(self) -> None:
        """All earlier files leave before the first new one comes. The manifest goes first and comes last."""
        for name in self._names:
            with _opened(self.aside / name) as descriptor:
                os.fsync(descriptor)
        with self._turn():
            outdated = sorted(self._outdated(), key=lambda name: name != MANIFEST_FILE)
            (self.aside / _EARLIER).mkdir()
            for name in outdated:
                (self.path / name).rename(self.aside / _EARLIER / name)
            for name in (_FILE_LIST, *self._names):
                (self.aside / name).replace(self.path / name)
            shutil.rmtree(self.aside)

    def commit_beside(self) -> Path:
        """Leaves the folder alone, and returns the new one that has the files instead."""
        names = (self.path.with_name(f"{self.path.name}.incomplete-{number}") for number in itertools.count(1))
        return self.aside.rename(next(name for name in names if not name.exists()))

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with _opened(self.path) as descriptor:
            _lock(descriptor, wait=True)
            yield

    def _outdated(self) -> set[str]:
        listing, manifest = self.path / _FILE_LIST, self.path / MANIFEST_FILE
        listed = listing.read_text(errors="replace").splitlines() if listing.is_file() else []
        outdated = {name for name in listed if "/" not in name and (self.path / name).is_file()}
        if manifest.is_file() and manifest.read_bytes().startswith(_MANIFEST_START):
            outdated.add(MANIFEST_FILE)
        # Release 0.1 wrote no list, so its tables can be told from the user's files only by their names.
        unlisted = [] if listed else ["events.csv", "events.json", "events.npz"]
        for name in (*self._names, *unlisted):
            if name not in outdated and (self.path / name).exists():
                raise LeveeError(
                    f"{self.path / name} may be your own or another job's; move it, or give another directory"
                )
        return outdated

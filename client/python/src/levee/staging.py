"""Every file that the package writes is first written aside, and gets its name only once it is whole."""

import itertools
import os
import secrets
import shutil
from pathlib import Path


class StagedFile:
    """Write to `file`. Unless it is committed, it vanishes at the end of the `with` block."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).resolve()
        self._staged = self.path.with_name(f".levee-staging-{secrets.token_hex(4)}{self.path.suffix}")
        try:
            self.file = self._staged.open("x+b")
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None

    def __enter__(self) -> "StagedFile":
        return self

    def __exit__(self, *exception: object) -> None:
        self._staged.unlink(missing_ok=True)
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

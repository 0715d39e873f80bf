"""What the writers of results have in common: one set of conditions, a manifest, and no harm from a job that fails."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from levee.exceptions import LeveeError
from levee.manifest import Manifest
from levee.result import Result
from levee.staging import StagedFile, StagedFolder


def first_and_all(results: Result | Iterable[Result]) -> tuple[Result, Iterator[Result]]:
    rest = iter([results] if isinstance(results, Result) else results)
    first = next(rest, None)
    if first is None:
        raise ValueError("there is no result to write; a stream can be read only once")
    return first, itertools.chain([first], rest)


class ResultSink(ABC):
    def __init__(self, first: Result) -> None:
        self.first = first
        self.manifest = Manifest()
        self._failure: LeveeError | None = None

    @abstractmethod
    def write(self, result: Result) -> None: ...

    def add_all(self, results: Iterator[Result]) -> None:
        """An error that ends the results early becomes a problem of the job, and `publish` raises it."""
        try:
            for result in results:
                if result.conditions_hash != self.first.conditions_hash:
                    hashes = f"{self.first.conditions_hash} and {result.conditions_hash}"
                    raise LeveeError(
                        f"the results were made with different conditions, {hashes}; give each set its own file"
                    )
                self.write(result)
                self.manifest.add(result)
        except LeveeError as error:
            self.manifest.problems.append(str(error))
            self._failure = error

    def publish(self, staged: StagedFile | StagedFolder) -> None:
        if self.manifest.problems and staged.would_replace():
            problem = f"the job is incomplete, so {staged.path} keeps its earlier results, and the new ones are in "
            self._failure = self._failure or LeveeError()
            self._failure.args = (f"{problem}{staged.commit_beside()}: {self.manifest.problems[-1]}",)
        else:
            staged.commit()
        if self._failure:
            raise self._failure

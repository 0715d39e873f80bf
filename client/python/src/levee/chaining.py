"""Makes one job of several that ran apart, as on the workers of a cluster."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from levee.compressed import number_streams
from levee.exceptions import LeveeError
from levee.job import EVERY_EVENT_FAILED
from levee.provenance import Provenance
from levee.records import ErrorRecord, Status
from levee.result import EventKeys, Result, Table


def chain_jobs(results: Iterable[Result]) -> Iterator[Result]:
    """Yields the results of separate calls of `Client.submit` as the stream of one job over all their inputs.

    Each event gets the `entry` that it would have had in that job, and so does the `event` of one whose file gives no
    number. The manifest lists all inputs. The stream can go to a writer such as `write_parquet`, or to `concatenate`.
    Jobs that differ in their conditions, options or tables raise LeveeError.
    """
    whole: Provenance | None = None
    first: Result | None = None
    is_whole, has_products, all_failed = True, False, ""
    for result in results:
        job = result._provenance
        if job is None or job.events != len(result):
            raise ValueError("each result has to be that of a whole call of Client.submit")
        if whole is None or first is None:
            whole = Provenance(job.release, job.pipeline, job.options, job.units, job.choice)
            first = result.of_events(0, 0)
        _require_alike(first, whole, result, job)
        part = _renumbered(result, job, whole.origins.events_read)
        # The events of one input may all fail, while those of the whole job do not.
        part.problems = [problem for problem in result.problems if not problem.startswith(EVERY_EVENT_FAILED)]
        all_failed = all_failed or next((problem for problem in result.problems if problem not in part.problems), "")
        has_products |= bool((result["events"]["status"] != Status.FAILED).any())
        is_whole &= (job.is_whole or bool(result.problems)) and not part.problems
        whole.extend(job)
        part._provenance = whole
        yield part
    if whole is None or first is None:
        return
    if all_failed and not has_products:
        yield dataclasses.replace(first, problems=[all_failed], _provenance=whole)
    else:
        whole.is_whole = is_whole


def _require_alike(first: Result, whole: Provenance, result: Result, job: Provenance) -> None:
    def columns(of: Result) -> dict[str, list[str]]:
        return {name: list(table) for name, table in of.tables.items()}

    for what, one, other in (
        ("pipelines", whole.pipeline, job.pipeline),
        ("releases", whole.release, job.release),
        ("conditions", first.conditions_hash, result.conditions_hash),
        ("options", whole.options, job.options),
        ("choices of events", whole.choice, job.choice),
        ("tables", columns(first), columns(result)),
    ):
        if one != other:
            raise LeveeError(f"the jobs have different {what}, {one} and {other}, so they are not one job")


def _renumbered(result: Result, job: Provenance, offset: int) -> Result:
    events = result["events"]
    counted = job.origins.are_counted(events["entry"])
    entries = events["entry"] + np.uint64(offset)
    numbers = np.where(counted, entries, events["event"])
    keys = EventKeys({"event": numbers, "run": events["run"], "entry": entries}, events._keys.trailing)
    tables = {name: Table(dict(table.columns), table.offsets, keys) for name, table in result.tables.items()}
    if "compressed" in tables and offset:
        tables["compressed"].columns["bytes"] = result["compressed"]["bytes"].copy()
        number_streams(tables["compressed"], numbers)

    def shifted(fault: ErrorRecord) -> ErrorRecord:
        """Only an FRD file knows the number of an event that it has lost."""
        is_counted = fault.event is not None and job.pipeline != "ecal"
        return dataclasses.replace(fault, event=(fault.event or 0) + offset) if is_counted else fault

    faults = [(place, shifted(fault)) for place, fault in result._file_faults]
    return dataclasses.replace(result, tables=tables, _file_faults=faults)

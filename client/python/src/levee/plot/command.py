"""The command levee-plot."""

from __future__ import annotations

import argparse
import logging
import math
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from levee import Client, LeveeError, Result, Status, Tls, read_results
from levee._optional import optional_module
from levee.choice import Choice
from levee.folder import STREAM_FILE
from levee.plot import ecal, ecal_clusters, ecal_hits, errors, tpc, tpc_dedx, tpc_residuals, tpc_spectrum
from levee.readers.numbers import NumberParser
from levee.staging import StagedFile
from levee.stored.folder import is_table_file
from levee.stored.root import is_root_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".pdf", ".svg")
_PICTURES = {
    "ecal": "the energy map, with damaged towers",
    "occupancy": "the number of hits in each ECAL crystal",
    "spectrum": "the energies of ECAL hits",
    "time": "the measured times of ECAL hits",
    "clusters": "one ECAL event's hits and clusters",
    "tpc": "the clusters and tracks of one time frame",
    "pt": "the transverse momenta of TPC tracks from the beam line",
    "dedx": "dE/dx of TPC tracks against momentum",
    "residuals": "TPC residuals, as measured and corrected",
    "errors": "error counts by FED or sector",
}
# What errors are counted by, and a small column for which every stage that can find one has to run.
_ERROR_JOBS = {"ecal": ("fed", "sums.n_hits"), "tpc": ("sector", "tracks.track")}


def _option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return name, value


def _picture(text: str) -> Path:
    if Path(text).suffix.lower() not in _FORMATS:
        raise argparse.ArgumentTypeError(f"{text!r} does not end in one of {', '.join(_FORMATS)}")
    return Path(text)


def _number_below(limit: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not 0 <= int(text) < limit:
            raise ValueError
        return int(text)

    return number


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    add = common.add_argument
    add("--out", type=_picture, metavar="FILE", help="a .png, .pdf or .svg; by default the picture's name with .png")
    add("--label", default="", metavar="TEXT", help="for the top right corner, such as Simulation")
    add("--run", type=_number_below(2**32), metavar="NUMBER", help="only the events of this run")
    add("--event", type=_number_below(2**64), metavar="NUMBER", help="only the first event with this number")
    target = common.add_mutually_exclusive_group()
    target.add_argument("--server", metavar="ADDR[,ADDR...]", help="default: $LEVEE_SERVER, or 127.0.0.1:7400")
    target.add_argument("--local", action="store_true", help="start a private levee-server for this picture")
    add("--backend", default="auto", help="with --local: auto, cuda, hip or cpu")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for one answer; default: %(default)s")
    add("--conditions", default="", metavar="NAME_OR_DIR", help="a set on the server, or a directory like it")
    add("--option", type=_option, action="append", default=[], metavar="KEY=VALUE", help="an option of the pipeline")
    add("--tls", action="store_true", help="use TLS; the flags below imply it")
    add("--tls-ca", metavar="FILE", help="who may sign the server's certificate")
    add("--tls-cert", metavar="FILE", help="this client's certificate")
    add("--tls-key", metavar="FILE", help="its key")
    add("--tls-server-name", metavar="NAME", help="the name in the server's certificate")

    description = "Draws stored results, or sends raw files to a server and draws its answer."
    parser = argparse.ArgumentParser("levee-plot", description=description)
    pictures = parser.add_subparsers(dest="picture", required=True)
    adders = {
        name: pictures.add_parser(name, parents=[common], help=text).add_argument for name, text in _PICTURES.items()
    }
    adders["errors"]("pipeline", choices=_ERROR_JOBS)
    for add in adders.values():
        add("files", nargs="+", metavar="FILE", help="raw data, or else folders of results and ROOT files")
    adders["ecal"]("--endcap-map", metavar="FILE", help="ecal_endcap_map.csv, to mark whole endcap towers")
    adders["occupancy"]("--min-energy", type=float, metavar="GEV", help="only hits above this; default: all")
    adders["time"]("--min-energy", type=float, default=1, metavar="GEV", help="only hits above this; default: 1")
    adders["pt"]("--max-dca", type=float, default=3, metavar="CM", help="from the beam line; default: 3")
    adders["tpc"](
        "--time-bins", type=float, nargs=2, default=(0, math.inf), metavar=("FIRST", "LAST"), help="default: all"
    )
    return parser


def _client(arguments: argparse.Namespace) -> Client:
    if arguments.local:
        return Client.local(arguments.conditions or None, backend=arguments.backend, timeout=arguments.timeout)
    tls_fields = arguments.tls_ca, arguments.tls_cert, arguments.tls_key, arguments.tls_server_name
    tls = Tls(*tls_fields) if arguments.tls or any(tls_fields) else None
    return Client(arguments.server, timeout=arguments.timeout, tls=tls)


def _served(arguments: argparse.Namespace, pipeline: str, tables: Sequence[str]) -> Generator[Result, None, None]:
    with _client(arguments) as client:
        yield from client.stream(
            pipeline,
            arguments.files,
            tables=tables,
            options=dict(arguments.option),
            conditions="" if arguments.local else arguments.conditions,
            keep_going=True,
            run=arguments.run,
            event=arguments.event,
        )


def _stored_place(path: Path) -> Path | None:
    """Gives the folder or ROOT file that holds the results, or None for raw data. A table stands for its folder."""
    if path.is_dir() or is_root_file(path):
        return path
    return path.parent if is_table_file(path) or path.name == STREAM_FILE else None


def _stored(places: list[Path], choice: Choice, pipeline: str, tables: Sequence[str]) -> Generator[Result, None, None]:
    found = False
    for place in dict.fromkeys(places):
        result = read_results(place, ["events", *(name.partition(".")[0] for name in tables)])
        if (made_by := result.manifest["pipeline"]) and not made_by.startswith(pipeline):
            raise LeveeError(f"{place} has the results of {made_by}, and this picture is for {pipeline}")
        events = result["events"]
        ranges = choice.ranges(events["run"], events["event"])
        for part in [result] if choice.takes_all else (result.of_events(*chosen) for chosen in ranges):
            found, part.problems = True, result.problems
            yield part
    if not found:
        raise LeveeError(choice.missed_text())


def _first_event(results: Iterator[Result]) -> Result:
    return next(result for result in results if len(result)).of_events(0)


def _draw(arguments: argparse.Namespace, problems: list[str], cleanup: ExitStack) -> Figure:
    picture, label = arguments.picture, arguments.label
    places = [place for file in arguments.files if (place := _stored_place(Path(file)))]
    if places and (len(places) < len(arguments.files) or arguments.conditions or arguments.option):
        raise LeveeError("stored results cannot be drawn together with raw data, --conditions or --option")

    def answers(pipeline: str, tables: Sequence[str]) -> Iterator[Result]:
        anything = any_product = False
        cause = ""
        choice = Choice(arguments.run, arguments.event)
        needed = () if picture == "errors" else tables
        source = _stored(places, choice, pipeline, needed) if places else _served(arguments, pipeline, tables)
        for result in cleanup.enter_context(closing(source)):
            problems.extend(result.problems)
            if arguments.event is not None and len(result):
                result = result.of_events(0)
            anything |= len(result) > 0
            any_product |= bool((result["events"]["status"] != Status.FAILED).any())
            cause = cause or next((str(error) for error in result.errors if error.severity == "fatal"), "")
            yield result
            if arguments.event is not None and anything:
                break
        if not anything:
            raise LeveeError("there is no event to draw")
        if not any_product and picture != "errors":
            raise LeveeError(f"every event failed; the first is {cause}")

    if picture == "errors":
        unit, column = _ERROR_JOBS[arguments.pipeline]
        return errors.error_counts(answers(arguments.pipeline, [column]), unit, label=label)
    if picture == "tpc":
        frames = [result for result in answers("tpc", tpc.TABLES) if len(result)]
        if (count := sum(map(len, frames))) > 1:
            raise LeveeError(
                f"the input has {count} frames; choose one with --event, or take it out with levee extract"
            )
        given = frames[0].manifest["options"].get("field_tesla", "auto").strip()
        field = None if given == "auto" else NumberParser().real(given)
        return tpc.tpc_display(frames[0], time_bins=arguments.time_bins, field_tesla=field, label=label)
    if picture == "dedx":
        return tpc_dedx.dedx_plot(answers("tpc", tpc_dedx.TABLES), label=label)
    if picture == "residuals":
        return tpc_residuals.residual_plot(answers("tpc", tpc_residuals.TABLES), label=label)
    if picture == "pt":
        return tpc_spectrum.pt_spectrum(answers("tpc", tpc_spectrum.TABLES), max_dca=arguments.max_dca, label=label)
    if picture == "clusters":
        event = _first_event(answers("ecal", ecal_clusters.TABLES))
        if fatal := [error for error in event.errors if error.severity == "fatal"]:
            raise LeveeError(f"the event failed: {fatal[0]}")
        return ecal_clusters.cluster_display(event, label=label)
    if picture == "occupancy":
        results = answers("ecal", ecal_hits.OCCUPANCY_TABLES)
        return ecal_hits.occupancy_map(results, min_energy=arguments.min_energy, label=label)
    if picture == "spectrum":
        return ecal_hits.energy_spectrum(answers("ecal", ecal_hits.SPECTRUM_TABLES), label=label)
    if picture == "time":
        return ecal_hits.time_plot(answers("ecal", ecal_hits.TIME_TABLES), min_energy=arguments.min_energy, label=label)
    return ecal.ecal_map(answers("ecal", ecal.TABLES), label=label, endcap_map=arguments.endcap_map)


def main(words: Sequence[str] | None = None) -> int:
    """Gives the exit status: 1 if the picture lacks part of the input or was not made, 2 for wrong usage."""
    arguments = _parser().parse_args(words)
    logging.basicConfig(format="levee-plot: %(message)s")
    out = arguments.out or Path(f"{arguments.picture}.png")
    problems: list[str] = []
    try:
        optional_module("mplhep", "plot")  # A missing module is reported before the work.
        with ExitStack() as cleanup:
            figure = _draw(arguments, problems, cleanup)
        with StagedFile(out) as staged:
            figure.savefig(staged.file, format=out.suffix[1:].lower(), dpi=110)
            staged.commit()
    except (LeveeError, ValueError, OSError, ModuleNotFoundError) as error:
        print(f"levee-plot: {error}", file=sys.stderr)
        return 1
    except KeyError as error:
        print(f"levee-plot: the stored results lack what this picture needs: {error.args[0]}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(f"Written to {out}")
    return 1 if problems else 0

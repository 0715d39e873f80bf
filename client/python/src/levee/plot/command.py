"""The command levee-plot."""

from __future__ import annotations

import argparse
import logging
import math
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from levee import Client, LeveeError, Result, Status, Tls
from levee._optional import optional_module
from levee.plot import ecal, ecal_clusters, errors, tpc, tpc_dedx, tpc_residuals
from levee.readers.numbers import NumberParser
from levee.staging import StagedFile

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".pdf", ".svg")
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


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    add = common.add_argument
    add("--out", type=_picture, metavar="FILE", help="a .png, .pdf or .svg; by default the picture's name with .png")
    add("--label", default="", metavar="TEXT", help="for the top right corner, such as Simulation")
    servers = os.environ.get("LEVEE_SERVER") or "127.0.0.1:7400"
    add("--server", default=servers, metavar="ADDR[,ADDR...]", help="default: $LEVEE_SERVER, or 127.0.0.1:7400")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for one answer; default: %(default)s")
    add("--conditions", default="", metavar="NAME_OR_DIR", help="a set on the server, or a directory like it")
    add("--option", type=_option, action="append", default=[], metavar="KEY=VALUE", help="an option of the pipeline")
    add("--tls", action="store_true", help="use TLS; the flags below imply it")
    add("--tls-ca", metavar="FILE", help="who may sign the server's certificate")
    add("--tls-cert", metavar="FILE", help="this client's certificate")
    add("--tls-key", metavar="FILE", help="its key")
    add("--tls-server-name", metavar="NAME", help="the name in the server's certificate")

    parser = argparse.ArgumentParser("levee-plot", description="Sends raw files to a server, and draws its answer.")
    pictures = parser.add_subparsers(dest="picture", required=True)
    add = pictures.add_parser("ecal", parents=[common], help="the energy map, with damaged towers").add_argument
    add("files", nargs="+", metavar="FILE")
    add("--event", type=int, metavar="NUMBER", help="only the first event with this number, and not the sum of all")
    add("--endcap-map", metavar="FILE", help="ecal_endcap_map.csv, to mark whole endcap towers whatever their hits")
    add = pictures.add_parser("clusters", parents=[common], help="one ECAL event's hits and clusters").add_argument
    add("files", nargs="+", metavar="FILE")
    add("--event", type=int, metavar="NUMBER", help="the first event with this number; default: the first of all")
    add = pictures.add_parser("tpc", parents=[common], help="the clusters and tracks of one time frame").add_argument
    add("files", nargs=1, metavar="FILE")
    add("--time-bins", type=float, nargs=2, default=(0, math.inf), metavar=("FIRST", "LAST"), help="default: all")
    add = pictures.add_parser("dedx", parents=[common], help="dE/dx of TPC tracks against momentum").add_argument
    add("files", nargs="+", metavar="FILE")
    add = pictures.add_parser(
        "residuals", parents=[common], help="TPC residuals, as measured and corrected"
    ).add_argument
    add("files", nargs="+", metavar="FILE")
    add = pictures.add_parser("errors", parents=[common], help="error counts by FED or sector").add_argument
    add("pipeline", choices=_ERROR_JOBS)
    add("files", nargs="+", metavar="FILE")
    return parser


def _only_event(results: Iterator[Result], number: int | None) -> Result:
    """Without a number, the first."""
    for result in results:
        if number is None and len(result):
            return result.of_events(0)
        if number in (numbers := result["events"]["event"].tolist()):
            return result.of_events(numbers.index(number))
    raise LeveeError(f"there is no event {number} in the input")


def _draw(client: Client, arguments: argparse.Namespace, problems: list[str]) -> Figure:
    options = dict(arguments.option)

    def answers(pipeline: str, tables: Sequence[str]) -> Iterator[Result]:
        anything = any_product = False
        cause = ""
        for result in client.stream(
            pipeline, arguments.files, tables=tables, options=options, conditions=arguments.conditions, keep_going=True
        ):
            problems.extend(result.problems)
            anything |= len(result) > 0
            any_product |= bool((result["events"]["status"] != Status.FAILED).any())
            cause = cause or next((str(error) for error in result.errors if error.severity == "fatal"), "")
            yield result
        if not anything:
            raise LeveeError("there is no event to draw")
        if not any_product and arguments.picture != "errors":
            raise LeveeError(f"every event failed; the first is {cause}")

    if arguments.picture == "errors":
        unit, column = _ERROR_JOBS[arguments.pipeline]
        return errors.error_counts(answers(arguments.pipeline, [column]), unit, label=arguments.label)
    if arguments.picture == "tpc":
        frames = [result for result in answers("tpc", tpc.TABLES) if len(result)]
        if (count := sum(map(len, frames))) > 1:
            raise LeveeError(f"the file has {count} frames; take one out with levee extract")
        frame = frames[0]
        given = options.get("field_tesla", "auto").strip()
        field = None if given == "auto" else NumberParser().real(given)
        return tpc.tpc_display(frame, time_bins=arguments.time_bins, field_tesla=field, label=arguments.label)
    if arguments.picture == "dedx":
        return tpc_dedx.dedx_plot(answers("tpc", tpc_dedx.TABLES), label=arguments.label)
    if arguments.picture == "residuals":
        return tpc_residuals.residual_plot(answers("tpc", tpc_residuals.TABLES), label=arguments.label)
    if arguments.picture == "clusters":
        event = _only_event(answers("ecal", ecal_clusters.TABLES), arguments.event)
        if fatal := [error for error in event.errors if error.severity == "fatal"]:
            raise LeveeError(f"the event failed: {fatal[0]}")
        return ecal_clusters.cluster_display(event, label=arguments.label)
    results = answers("ecal", ecal.TABLES)
    chosen = results if arguments.event is None else _only_event(results, arguments.event)
    return ecal.ecal_map(chosen, label=arguments.label, endcap_map=arguments.endcap_map)


def main(words: Sequence[str] | None = None) -> int:
    """Gives the exit status: 1 if the picture lacks part of the input or was not made, 2 for wrong usage."""
    arguments = _parser().parse_args(words)
    logging.basicConfig(format="levee-plot: %(message)s")
    tls_fields = arguments.tls_ca, arguments.tls_cert, arguments.tls_key, arguments.tls_server_name
    tls = Tls(*tls_fields) if arguments.tls or any(tls_fields) else None
    out = arguments.out or Path(f"{arguments.picture}.png")
    problems: list[str] = []
    try:
        optional_module("mplhep", "plot")  # A missing module is reported before the work.
        with Client(arguments.server, timeout=arguments.timeout, tls=tls) as client:
            figure = _draw(client, arguments, problems)
        with StagedFile(out) as staged:
            figure.savefig(staged.file, format=out.suffix[1:].lower(), dpi=110)
            staged.commit()
    except (LeveeError, ValueError, OSError, ModuleNotFoundError) as error:
        print(f"levee-plot: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(f"Written to {out}")
    return 1 if problems else 0

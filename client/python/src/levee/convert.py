"""The command levee-convert."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from levee.exceptions import LeveeError
from levee.folder import write_arrow, write_parquet
from levee.root import write_root
from levee.stored import read_results


def main(words: Sequence[str] | None = None) -> int:
    """Returns the exit status, which is 1 if nothing was written and 2 for wrong usage."""
    parser = argparse.ArgumentParser("levee-convert", description="Copies stored results into another format.")
    parser.add_argument("source", type=Path, metavar="SOURCE", help="a folder of results, or a ROOT file")
    parser.add_argument("target", type=Path, metavar="TARGET", help="another folder, or a file that ends in .root")
    parser.add_argument("--format", choices=("parquet", "arrow"), help="of the folder; default: parquet")
    parser.add_argument("--tables", default="", metavar="A,B", help="only these, besides events and errors")
    parser.add_argument("--quiet", action="store_true", help="print only problems")
    arguments = parser.parse_args(words)
    to_root = arguments.target.suffix == ".root"
    if to_root and arguments.format:
        parser.error("--format is for a folder, and TARGET ends in .root")
    if arguments.source.resolve() == arguments.target.resolve():
        parser.error("TARGET would replace SOURCE")
    logging.basicConfig(format="levee-convert: %(message)s")
    write = write_root if to_root else write_arrow if arguments.format == "arrow" else write_parquet
    try:
        write(arguments.target, read_results(arguments.source, arguments.tables))
    except (LeveeError, OSError, ModuleNotFoundError) as error:
        print(f"levee-convert: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    if not arguments.quiet:
        print(f"Written to {arguments.target}")
    return 0

"""Phase-space points as CSV: alpha_s, E1, px1, py1, pz1, E2..., and perhaps event and pdg1, pdg2..."""

import struct
from collections.abc import Iterator

from levee.events import Event
from levee.exceptions import InputError
from levee.readers.csv_table import CsvTable
from levee.readers.input_file import InputFile
from levee.readers.process_line import external_ids
from levee.readers.reading import Reading
from levee.readers.rounding import RoundingAllowance

MAX_ID = 2**31 - 2
_FEWEST_PARTICLES, _MOST_PARTICLES = 3, 10


def _momentum_columns(particles: int) -> list[str]:
    return [f"{field}{particle}" for particle in range(1, particles + 1) for field in ("E", "px", "py", "pz")]


def _count_particles(table: CsvTable, path: str, process: list[int]) -> int:
    fields = ("pdg", "E", "px", "py", "pz")
    particles = max(n for n in range(1, _MOST_PARTICLES + 2) if any(f"{field}{n}" in table for field in fields))
    if particles > _MOST_PARTICLES:
        raise InputError(f"{path} has columns for more than the {_MOST_PARTICLES} particles that a process can have")
    if missing := [column for column in _momentum_columns(particles) if column not in table]:
        raise InputError(f"{path} lacks the column {missing[0]}")
    if not process and not all(f"pdg{n}" in table for n in range(1, particles + 1)):
        advice = f"give the option process, or add the columns pdg1 to pdg{particles}"
        raise InputError(f"{path} does not say what its particles are: {advice}")
    if process and len(process) != particles:
        raise InputError(f"{path} has the momenta of {particles} particles, but the process has {len(process)}")
    return particles


def read(file: InputFile, reading: Reading) -> Iterator[Event]:
    process = external_ids(reading.options.get("process", ""))
    colourless = process and not any(abs(pdg) <= 6 or pdg == 21 for pdg in process)
    required = ([] if colourless or "alpha_s" in reading.options else ["alpha_s"]) + _momentum_columns(
        _FEWEST_PARTICLES
    )
    id_columns = [f"pdg{n}" for n in range(1, _MOST_PARTICLES + 2)]
    table = CsvTable(file, required, ["event", "alpha_s", *id_columns, *_momentum_columns(_MOST_PARTICLES + 1)])
    given_ids = [(particle, column) for particle, column in enumerate(id_columns) if column in table]
    columns: list[str] = []
    momenta: list[str] = []
    rounding = RoundingAllowance(reading)
    for cells in table.rows():
        if not columns:
            momenta = _momentum_columns(_count_particles(table, file.path, process))
            columns = ["alpha_s", *momenta] if "alpha_s" in table else momenta
        event = table.integer(cells, "event", 0, 2**64 - 1) if "event" in table else None
        numbers = table.reals(cells, columns)
        if "alpha_s" not in table:
            numbers.insert(0, 0)
        for particle, column in given_ids:
            pdg = table.integer(cells, column, -MAX_ID, MAX_ID)
            if not process:
                numbers.insert(1 + 5 * particle, pdg)
            elif pdg != process[particle]:
                raise table.error(column, f"{pdg} is not the particle that the option process has there")
        rounding.take(table.texts(cells, momenta))
        yield Event(struct.pack(f"<{len(numbers)}d", *numbers), event)

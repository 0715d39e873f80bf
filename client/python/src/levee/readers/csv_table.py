"""CSV as spreadsheets and scripts write it: commas, semicolons or tabs, comments, and titles above the header."""

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator

from levee.exceptions import InputError
from levee.readers.input_file import InputFile
from levee.readers.numbers import PADDING, NumberParser

_MAX_LINE_BYTES = 1 << 20
_MAX_TITLE_LINES = 100


def _split(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    padded_quote = re.compile(f'" +(?={re.escape(delimiter)}|$)')
    tidy = (padded_quote.sub('"', line) + "\n" for line in lines)
    for cells in csv.reader(tidy, delimiter=delimiter, skipinitialspace=True, strict=True):
        yield [cell.strip(PADDING) for cell in cells]


def _filled(cells: list[str]) -> int:
    """Their number, without the blank ones at the end."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1]), 0)


class CsvTable:
    """The header is the first line with all the required columns, in any place and letter case."""

    def __init__(self, file: InputFile, required: Collection[str], optional: Collection[str] = ()) -> None:
        self._file = file
        self._lines = file.text_lines(_MAX_LINE_BYTES)
        self.line = 0
        self._delimiter, header = self._find_header(required)
        self._width = _filled(header)
        self._places = {name: header.index(name.lower()) for name in (*required, *optional) if name.lower() in header}
        for name in self._places:
            if header.count(name.lower()) > 1:
                raise self.error(name, "the header has this column twice")
        self._parser = NumberParser(comma_is_usual=self._delimiter == ";")

    def __contains__(self, column: str) -> bool:
        return column in self._places

    def rows(self) -> Iterator[list[str]]:
        try:
            for cells in _split(self._lines_without_comments(), self._delimiter):
                filled = _filled(cells)
                # With a cell too many or too few, nobody can tell which column the others belong to.
                if filled > self._width or (filled and len(cells) < self._width):
                    problem = f"the header has {self._width} columns, but this row has {len(cells)}"
                    raise self._file.error(self.line, problem)
                if filled:
                    yield cells
        except csv.Error as error:
            raise self._file.error(self.line, f"a quote is out of place or never closed ({error})") from None

    def texts(self, cells: list[str], columns: list[str]) -> list[str]:
        return [cells[self._places[column]] for column in columns]

    def reals(self, cells: list[str], columns: list[str]) -> list[float]:
        words = self.texts(cells, columns)
        values = self._parser.plain_reals(words) or []
        for column, word in zip(columns[len(values) :], words, strict=False):
            try:
                values.append(self._parser.real(word))
            except ValueError as error:
                raise self.error(column, str(error)) from None
        return values

    def integer(self, cells: list[str], column: str, least: int, most: int) -> int:
        try:
            return self._parser.integer(cells[self._places[column]], least, most)
        except ValueError as error:
            raise self.error(column, str(error)) from None

    def error(self, column: str, problem: str) -> InputError:
        return InputError(f"{self._file.path}, line {self.line}, column {column}: {problem}")

    def _lines_without_comments(self) -> Iterator[str]:
        for line in self._lines:
            self.line += 1
            # The space tells a comment from a spreadsheet's #N/A, which must not make its row vanish.
            if line != "#" and not line.startswith("# "):
                yield line

    def _find_header(self, required: Collection[str]) -> tuple[str, list[str]]:
        delimiters = ",;\t"
        closest_line, closest_missing = 1, list(required)
        for line in itertools.islice(self._lines, _MAX_TITLE_LINES + 1):
            self.line += 1
            if len(line) == 5 and line.lower().startswith("sep="):
                delimiters = line[4]
            for delimiter in delimiters:
                try:
                    cells = next(_split([line], delimiter))
                except (csv.Error, ValueError):
                    continue
                # NumPy writes its header as a comment, and people type a space for an underscore.
                names = [cell.removeprefix("#").strip(PADDING).replace(" ", "_").lower() for cell in cells]
                missing = [name for name in required if name.lower() not in names]
                if not missing:
                    return delimiter, names
                if len(missing) < len(closest_missing):
                    closest_line, closest_missing = self.line, missing
        if self.line == 0:
            raise InputError(f"{self._file.path} is empty")
        problem = f"the header lacks {', '.join(closest_missing)}; separate columns by commas, semicolons or tabs"
        raise self._file.error(closest_line, problem)

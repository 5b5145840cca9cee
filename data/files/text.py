"""Users' text files: JSON, TOML, XML and CSV, with errors that name the file and the line."""

import csv
import io
import json
import math
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from partgraph.core.errors import UnreadableFile
from partgraph.data.files import locations
from partgraph.data.files.names import NameIndex, printable

__all__ = [
    "MAX_TEXT_BYTES",
    "NameIndex",
    "Row",
    "printable",
    "read_file",
    "read_json",
    "read_table",
    "read_text",
    "read_toml",
    "read_xml",
    "to_number",
    "write_table",
]

MAX_TEXT_BYTES = 1 << 30
"""Twice the size of the largest annotation file of COCO itself."""

HEADER_LINES = 20
"""How far down a table its header may stand, under titles and notes."""

# Thousands that cannot be a fraction, because another mark follows them: 1,234.5 or 1.234,5.
_GROUPED = re.compile(r"[+-]?\d{1,3}([.,\s])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def read_file(path: Any, limit: int = MAX_TEXT_BYTES) -> bytes:
    """The bytes at a path or an fsspec URL."""
    name = str(path)
    try:
        with locations.open_file(locations.absolute(name)) as file:
            if file.seekable():
                if file.seek(0, os.SEEK_END) > limit:
                    raise UnreadableFile(name, f"the file is over the limit of {limit >> 20:,} MiB")
                file.seek(0)
            return file.read()
    except FileNotFoundError:
        raise UnreadableFile(name, "there is no such file") from None
    except IsADirectoryError:
        raise UnreadableFile(name, "this is a folder, not a file") from None
    except OSError as error:
        raise UnreadableFile(name, f"cannot be read ({locations.cause(error)})") from error


def read_text(content: bytes, name: str) -> str:
    """UTF-8 text, with or without a byte-order mark, its lines ending in a line feed."""
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        raise _not_utf8(name, error) from None
    if "\0" in text:
        raise UnreadableFile(name, "this is not UTF-8 text; save the file as UTF-8")
    return text


def _not_utf8(name: str, error: UnicodeDecodeError) -> UnreadableFile:
    line = error.object.count(b"\n", 0, error.start) + 1
    return UnreadableFile(name, f"line {line} is not UTF-8 text; save the file as UTF-8")


def read_json(content: bytes, name: str) -> Any:
    """The value in a JSON file."""
    if not content.strip():
        raise UnreadableFile(name, "the file is empty")
    try:
        return json.loads(content)
    except UnicodeDecodeError as error:
        raise _not_utf8(name, error) from None
    except (ValueError, RecursionError) as error:
        raise UnreadableFile(name, f"this is not valid JSON: {error}") from None


def read_toml(content: bytes, name: str) -> dict[str, Any]:
    """The table in a TOML file."""
    text = read_text(content, name)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        escape = re.search("Unescaped|hex value|Escaped", str(error))
        advice = "; put Windows paths in 'single quotes'" if escape else ""
        raise UnreadableFile(name, f"this is not valid TOML: {error}{advice}") from None


def read_xml(content: bytes, name: str) -> ElementTree.Element:
    """The root of an XML file. External entities are not loaded."""
    try:
        return ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UnreadableFile(name, f"this is not valid XML: {error}") from None


def to_number(value: Any) -> float:
    """A finite number, from a number or its text.

    Raises:
        ValueError: With a reason that can follow the name of the field.
    """
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{value!r:.60} is not a number")
    return number


@dataclass(frozen=True)
class Row:
    """One row of a table: its `cells` by lower-case column name, and the `header` as written."""

    file: str
    line: int
    cells: dict[str, str]
    header: Sequence[str] = ()

    def text(self, column: str) -> str:
        """The cell, which is empty if the table has no such column."""
        return self.cells.get(column, "")

    def number(self, column: str) -> float | None:
        """The cell as a number, with a decimal point or comma, or None if it is empty."""
        text = self.text(column).replace("\N{MINUS SIGN}", "-").removesuffix("°")
        if not text:
            return None
        if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
            raise self.error(f"{column} {text!r} is ambiguous; use a decimal point and no commas")
        if grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        try:
            return to_number(text.replace(",", "."))
        except ValueError:
            raise self.error(f"{column} {text!r} is not a number") from None

    def error(self, reason: str) -> UnreadableFile:
        """An error that names this row."""
        return UnreadableFile(self.file, f"line {self.line}: {reason}")


def read_table(content: bytes, name: str, required: Sequence[str]) -> list[Row]:
    """The rows of a CSV file, under the first line that names the `required` columns.

    Commas, semicolons, tabs or bars separate cells. Empty rows and repeats of the header are
    dropped.
    """
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UnreadableFile(name, "this is a workbook; save it as CSV UTF-8")
    lines = io.StringIO(read_text(content, name)).readlines()
    start, delimiter, written = _find_header(lines, name, required)
    header = [column.casefold() for column in written]
    named = [column for column in header if column]
    for column in named:
        if named.count(column) > 1:
            raise UnreadableFile(name, f"line {start + 1}: two columns are called '{column}'")
    rows = []
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            cells = [_unguard(cell.strip()) for cell in record]
            by_column = dict(zip(header, cells, strict=False))
            row = Row(name, start + 1 + reader.line_num, by_column, written)
            if any(cells[len(header) :]):
                raise row.error(f"there are more cells than columns; quote any with {delimiter!r}")
            if any(cells) and [cell.casefold() for cell in cells] != header:
                rows.append(row)
    except csv.Error as error:
        raise UnreadableFile(name, f"line {start + 1 + reader.line_num}: {error}") from None
    return rows


def _find_header(
    lines: list[str], name: str, required: Sequence[str]
) -> tuple[int, str, list[str]]:
    readings = [
        (number, delimiter, [_unguard(cell.strip()) for cell in cells])
        for number, line in enumerate(lines[:HEADER_LINES])
        for delimiter in ",;\t|"
        for cells in csv.reader([line[:65536]], delimiter=delimiter, skipinitialspace=True)
    ]
    if not readings:
        raise UnreadableFile(name, "the file is empty")

    def missing(header: list[str]) -> list[str]:
        return [column for column in required if column not in map(str.casefold, header)]

    number, delimiter, header = min(readings, key=lambda reading: len(missing(reading[2])))
    if lacking := missing(header):
        needed = f"the header needs {', '.join(required)}"
        raise UnreadableFile(
            name, f"line {number + 1}: there is no column '{lacking[0]}'; {needed}"
        )
    return number, delimiter, header


def write_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    """A CSV file that spreadsheets open as UTF-8, and in which no text runs as a formula."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_guard, header))
    writer.writerows(map(_guard, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _guard(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    return ("'" if _FORMULA.match(cell) else "") + printable(cell)


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell

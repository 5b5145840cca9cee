"""Users' text files: JSON, TOML, YAML, XML and CSV. Errors name the file and the line."""

import csv
import io
import json
import math
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from partgraph.core.errors import UnreadableFile
from partgraph.data.files import locations
from partgraph.data.files.names import printable

MAX_TEXT_BYTES = 1 << 30
"""Twice the size of the largest annotation file of COCO itself."""

MAX_DEPTH = 100
"""Levels of nesting. Real files have a dozen, and Python's stack ends at 1,000."""

MAX_ALIASED = 1 << 20
"""The characters that a YAML file's aliases may repeat, in all."""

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
        value = json.loads(content)
    except UnicodeDecodeError as error:
        raise _not_utf8(name, error) from None
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError as error:
        raise UnreadableFile(name, f"this is not valid JSON: {error}") from None
    _check_depth([value], _containers, name)
    return value


def read_toml(content: bytes, name: str) -> dict[str, Any]:
    """The table in a TOML file."""
    text = read_text(content, name)
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise _too_deep(name) from None
    except ValueError as error:
        escape = re.search("Unescaped|hex value|Escaped", str(error))
        advice = "; put Windows paths in 'single quotes'" if escape else ""
        raise UnreadableFile(name, f"this is not valid TOML: {error}{advice}") from None
    _check_depth([table], _containers, name)
    return table


def read_yaml(content: bytes, name: str) -> Any:
    """The value in a YAML file. Every scalar is a string, since a class may be called "no"."""
    import yaml

    text = read_text(content, name)
    try:
        _check_expansion(text, name)
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        reason = " ".join(str(error).replace('in "<unicode string>", ', "").split())
        raise UnreadableFile(name, f"this is not valid YAML: {reason}") from None


def _check_expansion(text: str, name: str) -> None:
    """Refuse YAML that is too deep or too large with its aliases written out, without doing so."""
    import yaml

    anchored: dict[str | None, tuple[int, int]] = {}  # Each one's characters and levels.
    unfinished: list[tuple[str | None, int, int]] = [(None, 0, 0)]
    repeated = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append((event.anchor, 1, 1))
            if len(unfinished) > MAX_DEPTH:
                raise _too_deep(name)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, size, depth = unfinished.pop()
        elif isinstance(event, yaml.ScalarEvent):
            anchor, size, depth = event.anchor, 1 + len(event.value), 0
        elif isinstance(event, yaml.AliasEvent):
            anchor, (size, depth) = None, anchored.get(event.anchor, (0, 0))
            repeated += size
        else:
            continue
        if repeated > MAX_ALIASED:
            reason = f"its aliases repeat over {MAX_ALIASED:,} characters, which is the limit"
            raise UnreadableFile(name, reason)
        if depth > MAX_DEPTH:
            raise _too_deep(name)
        anchored[anchor] = size, depth
        outer, outer_size, outer_depth = unfinished[-1]
        unfinished[-1] = outer, outer_size + size, max(outer_depth, depth + 1)


def read_xml(content: bytes, name: str) -> ElementTree.Element:
    """The root of an XML file. External entities are not loaded."""
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UnreadableFile(name, f"this is not valid XML: {error}") from None
    _check_depth([root], iter, name)
    return root


def _check_depth(level: list[Any], children: Callable[[Any], Iterable[Any]], name: str) -> None:
    for _ in range(MAX_DEPTH):
        level = [child for parent in level for child in children(parent)]
    if level:
        raise _too_deep(name)


def _containers(value: Any) -> list[Any]:
    members = value.values() if type(value) is dict else value if type(value) is list else ()
    return [member for member in members if type(member) is list or type(member) is dict]


def _too_deep(name: str) -> UnreadableFile:
    return UnreadableFile(name, f"it is nested over {MAX_DEPTH} levels deep, which is the limit")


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
    lines = table_lines(content, name)
    start, delimiter, written = find_header(lines, name, required)
    header = [column.casefold() for column in written]
    named = [column for column in header if column]
    for column in named:
        if named.count(column) > 1:
            raise UnreadableFile(name, f"line {start + 1}: two columns are called '{column}'")
    rows = []
    for line, cells in records(lines, start + 1, delimiter, name):
        row = Row(name, line, dict(zip(header, cells, strict=False)), written)
        if any(cells[len(header) :]):
            raise row.error(f"there are more cells than columns; quote any with {delimiter!r}")
        if [cell.casefold() for cell in cells] != header:
            rows.append(row)
    return rows


def table_lines(content: bytes, name: str) -> list[str]:
    """The lines of a CSV file."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UnreadableFile(name, "this is a workbook; save it as CSV UTF-8")
    return io.StringIO(read_text(content, name)).readlines()


def records(
    lines: list[str], start: int, delimiter: str, name: str
) -> Iterator[tuple[int, list[str]]]:
    """The line number and the cells of each row that is not empty, from `lines[start]` on."""
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            if any(cells := [_unguard(cell.strip()) for cell in record]):
                yield start + reader.line_num, cells
    except csv.Error as error:
        raise UnreadableFile(name, f"line {start + reader.line_num}: {error}") from None


def find_header(lines: list[str], name: str, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The index, the delimiter and the cells of the first line that has the `required` cells."""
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

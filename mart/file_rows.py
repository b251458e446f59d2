"""A file's rows inside DuckDB, sliced and diced by its own columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from duckdb import DuckDBPyRelation as Relation

from etl import values
from etl.readers import ReadOptions, open_table, typed_table
from mining.spelling import find_name
from warehouse.database import Connection, connect, scalar
from warehouse.errors import DataError, QueryError
from warehouse.sql import ident, literal


@contextmanager
def file_rows(
    path: Path, reading: ReadOptions, slices: Sequence[str] = (), dices: Sequence[str] = (), in_place: bool = False
) -> Iterator[Relation]:
    """With `in_place`, a Parquet file is not copied into memory, and its columns keep the types that it declares."""
    with TemporaryDirectory(prefix="mart-") as scratch, connect(temp_directory=scratch) as con:
        read = _scan if in_place and path.suffix.lower() == ".parquet" else typed_table
        rows = con.sql(f"FROM {read(con, path, reading, Path(scratch))}")
        if not rows.limit(1).fetchall():
            raise DataError(f"{path.name} has no rows.")
        types = dict(zip(rows.columns, map(str, rows.types), strict=True))
        for texts, whole in ((slices, True), (dices, False)):
            for text in texts:
                rows = rows.filter(_condition(con, text, types, whole))
        if not rows.limit(1).fetchall():
            raise DataError(f"No row of {path.name} has {' and '.join([*slices, *dices])}.")
        yield rows


def _scan(con: Connection, path: Path, reading: ReadOptions, scratch: Path) -> str:
    table = open_table(con, path, reading, scratch)
    columns = []
    for index, (name, raw_type) in enumerate(zip(table.columns, table.types, strict=True)):
        cleaned = values.parse(f"c{index}", raw_type, values.native_kind(raw_type), values.PLAIN, "UTC")
        columns.append(f"{cleaned} AS {ident(name or f'column{index + 1}')}")
    return f"(SELECT {', '.join(columns)} FROM {table.sql})"


def _condition(con: Connection, text: str, types: dict[str, str], whole: bool) -> str:
    """A slice or a dice of a file's column. `whole` takes the value as it stands, commas and all."""
    typed, equals, members = text.partition("=")
    if not equals:
        raise QueryError(f"Cannot read '{text}'. Write COLUMN=A, COLUMN=A,B, COLUMN=A..B or COLUMN!=A.")
    name = find_name(typed.removesuffix("!"), types)
    kind = "DOUBLE" if types[name].endswith(("INT", "INTEGER")) else types[name]
    column = f"lower({ident(name)})" if kind == "VARCHAR" else ident(name)

    def value(member: str) -> str:
        cast = f"TRY_CAST(lower({literal(member.strip())}) AS {kind})"
        if scalar(con, f"SELECT {cast} IS NULL"):
            raise QueryError(f"'{member}' is not a value that '{name}' could hold. Correct '{text}'.")
        return cast

    tests = []
    for member in [members] if whole else members.split(","):
        low, dots, high = member.partition("..")
        if dots and not whole:
            ends = [f"{column} {side} {value(end)}" for side, end in ((">=", low), ("<=", high)) if end.strip()]
            tests.append(" AND ".join(ends) or "TRUE")
        else:
            tests.append(f"{column} = {value(member)}")
    return f"({' OR '.join(tests)}) IS {'NOT ' * typed.endswith('!')}TRUE"

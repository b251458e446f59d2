"""A file's rows inside DuckDB, sliced and diced by its own columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from duckdb import DuckDBPyRelation as Relation

from etl import values
from etl.readers import ReadOptions, open_table, typed_table
from etl.readers.typed import as_declared
from mining.spelling import find_name
from olap.request import Condition, parse_dice, parse_slice
from warehouse.database import Connection, connect, scalar
from warehouse.errors import DataError, QueryError
from warehouse.sql import ident, literal


@contextmanager
def file_rows(
    path: Path, reading: ReadOptions, slices: Sequence[str] = (), dices: Sequence[str] = (), compact: bool = False
) -> Iterator[tuple[Connection, Relation]]:
    """With `compact`, text may come as ENUMs, and a Parquet file is scanned in place, with the types it declares."""
    with TemporaryDirectory(prefix="mart-") as scratch, connect(temp_directory=scratch) as con:
        if compact and path.suffix.lower() == ".parquet":
            rows = con.sql(f"FROM {_scan(con, path, reading, Path(scratch))}")
        else:
            rows = con.sql(f"FROM {typed_table(con, path, reading, Path(scratch), compact)}")
        if not rows.limit(1).fetchall():
            raise DataError(f"{path.name} has no rows.")
        for condition in (*map(parse_slice, slices), *map(parse_dice, dices)):
            rows = rows.filter(_condition_sql(con, condition, rows))
        if not rows.limit(1).fetchall():
            raise DataError(f"No row of {path.name} has {' and '.join([*slices, *dices])}.")
        yield con, rows


def _scan(con: Connection, path: Path, reading: ReadOptions, scratch: Path) -> str:
    table = open_table(con, path, reading, scratch)
    columns = (
        f"{as_declared(con, table, index)} AS {ident(name or f'column{index + 1}')}"
        for index, name in enumerate(table.columns)
    )
    return f"(SELECT {', '.join(columns)} FROM {table.sql})"


def _condition_sql(con: Connection, condition: Condition, rows: Relation) -> str:
    name = find_name(condition.level, rows.columns)
    kind = str(rows.types[rows.columns.index(name)])
    kind = "VARCHAR" if kind.startswith("ENUM") else kind
    kind = "DOUBLE" if values.native_kind(kind) == "number" else kind
    column = f"lower({ident(name)})" if kind == "VARCHAR" else ident(name)

    def value(member: str) -> str:
        text = f"lower({literal(member.strip())})" if kind == "VARCHAR" else literal(member.strip())
        # Cast to a whole number, 30.5 would be rounded.
        cast = f"TRY_CAST({text} AS {'DOUBLE' if '.' in member and kind.endswith('INT') else kind})"
        if scalar(con, f"SELECT {cast} IS NULL"):
            raise QueryError(f"'{member}' is not a value that '{name}' could hold. Correct the filter.")
        return cast

    tests = [f"{column} = {value(member)}" for member in condition.members]
    for low, high in condition.ranges:
        tests.append(" AND ".join(f"{column} {side} {value(end)}" for side, end in ((">=", low), ("<=", high)) if end))
    return f"({' OR '.join(tests)}) IS {'NOT ' * condition.negated}TRUE"

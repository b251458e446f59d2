"""From a query in DuckDB's SQL to the same in Spark's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope

from olap.export.manifest import ExportedTable
from olap.export.tables import MONTH
from olap.rewrite.parse import conjuncts
from olap.rewrite.source import find_cte
from olap.spark.refusal import Untranslatable
from olap.spark.reshape import reshape
from olap.spark.syntax import admit, read
from olap.spark.types import annotate, source_of
from olap.spark.writer import Writer
from warehouse.errors import QueryError


@dataclass(frozen=True)
class Catalogue:
    tables: Mapping[str, ExportedTable]
    views: Mapping[str, str]
    """The SQL of each cube's flat view."""
    suffix: str
    """Ends the names of Spark's views of these tables, so that one session serves any number of exports."""

    def spark_name(self, table: str) -> str:
        return f"{table.replace('.', '__')}_{self.suffix}"


@dataclass(frozen=True)
class Translation:
    sql: str
    tables: list[str]


def translate(sql: str, catalogue: Catalogue) -> Translation:
    """DuckDB must be able to run `sql`."""
    try:
        tree = _with_views(admit(read(sql)), catalogue)
        named = {}
        for table, name in list(stored_tables(tree)):
            if name not in catalogue.tables:
                raise QueryError(f"The export has no table {name}. Read it with --engine duckdb.")
            named[catalogue.spark_name(name)] = name
            alias = table.args.get("alias") or exp.TableAlias(this=table.this.copy())
            table.replace(exp.Table(this=exp.to_identifier(catalogue.spark_name(name)), alias=alias))
        layouts = {view: catalogue.tables[name].columns for view, name in named.items()}
        schema: dict[str, object] = {view: dict.fromkeys(columns, "INT") for view, columns in layouts.items()}
        qualify(tree, "duckdb", schema=schema, allow_partial_qualification=True, validate_qualify_columns=False)
        tree = reshape(tree)
        _refuse_withheld(tree, {view: catalogue.tables[name].withheld for view, name in named.items()})
        monthly = {view for view, name in named.items() if catalogue.tables[name].partition == MONTH}
        _join_by_month(tree, monthly, catalogue.spark_name("dim_date"))
        annotate(tree, layouts | {view: layouts[view] | {MONTH: "INTEGER"} for view in monthly})
        writer = Writer()
        text = writer.sql(tree)
    except RecursionError:
        raise Untranslatable("A query nested this deeply") from None
    except SqlglotError as error:
        raise Untranslatable(f"This query ({str(error).splitlines()[0].rstrip('.')})") from error
    if writer.unsupported_messages:
        raise Untranslatable(f"This query ({writer.unsupported_messages[0].rstrip('.')})")
    return Translation(text, list(named.values()))


def stored_tables(tree: exp.Expr) -> Iterator[tuple[exp.Table, str]]:
    """Each mention of a table or view, with the name that the catalogue has for it."""
    for table in tree.find_all(exp.Table):
        name, schema = table.name.lower(), table.db.lower()
        if isinstance(table.this, exp.Identifier) and (schema or not find_cte(table, name)):
            yield table, name if schema in ("", "main", "mart") else f"{schema}.{name}"


def _with_views(tree: exp.Query, catalogue: Catalogue) -> exp.Query:
    for table, name in list(stored_tables(tree)):
        if name in catalogue.views:
            view = admit(read(catalogue.views[name]))
            for inner, _ in list(stored_tables(view)):  # out of the reach of the query's own WITH
                inner.set("db", inner.args.get("db") or exp.to_identifier("main"))
            table.replace(exp.Subquery(this=view, alias=table.args.get("alias") or exp.TableAlias(this=table.this)))
    for column in tree.find_all(exp.Column):
        column.set("db", None)
        column.set("catalog", None)
    return tree


def _join_by_month(tree: exp.Expr, monthly: set[str], calendar: str) -> None:
    """Joined to the calendar on its folders' key too, a fact is read only in the months that a filter leaves."""
    for scope in traverse_scope(tree):
        for join in scope.expression.args.get("joins") or ():
            for test in list(conjuncts(join.args.get("on"))):
                keys = {
                    table.name: column
                    for column in (test.iter_expressions() if isinstance(test, exp.EQ) else ())
                    if isinstance(column, exp.Column) and column.name == "date_key"
                    if isinstance(table := source_of(column, scope), exp.Table)
                }
                for fact in monthly.intersection(keys) if calendar in keys else ():
                    month = exp.IntDiv(this=keys[calendar].copy(), expression=exp.Literal.number(100))
                    join.on(exp.column(MONTH, keys[fact].table, quoted=True).eq(month), copy=False)


def _refuse_withheld(tree: exp.Expr, withheld: Mapping[str, list[str]]) -> None:
    for scope in traverse_scope(tree):
        for column in (node for node in scope.walk() if isinstance(node, exp.Column)):
            if isinstance(table := source_of(column, scope), exp.Table) and column.name in withheld[table.name]:
                raise QueryError(
                    f"The column {column.name} is private, and is not in the export. Leave it out, use --engine "
                    "duckdb, or list it in `private` under [spark] in mart.toml and run `mart export`."
                )

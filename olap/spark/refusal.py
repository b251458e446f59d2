"""Saying what Spark cannot be given."""

from warehouse.errors import QueryError


class Untranslatable(QueryError):
    """Something that Spark lacks, or would answer differently from DuckDB."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} cannot be translated for Spark. Write it in another way, or use --engine duckdb.")

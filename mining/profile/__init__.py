"""What each column holds and how the columns relate, computed in DuckDB over all the rows."""

from mining.profile.summary import Profile, column_table, pair_table, profile_rows

__all__ = ["Profile", "column_table", "pair_table", "profile_rows"]

"""Tables from files as people save them."""

from etl.readers.files import list_files
from etl.readers.headers import normal_header
from etl.readers.opening import open_table
from etl.readers.table import RawTable, ReadOptions
from etl.readers.typed import read_frame, typed_table

__all__ = ["RawTable", "ReadOptions", "list_files", "normal_header", "open_table", "read_frame", "typed_table"]

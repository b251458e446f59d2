"""Writing a result as an aligned table, CSV, JSON, Parquet, a workbook, HTML or a chart."""

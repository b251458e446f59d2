"""The star and its cuboids as Parquet files."""

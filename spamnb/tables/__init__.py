"""Reading and writing tables: CSV, TSV, JSON, Parquet and Excel."""

"""The model file: its message table, its counts, its export format, and all the SQL."""

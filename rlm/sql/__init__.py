"""Tables and log events in DuckDB. `database.Database` is the way in."""

"""`mart serve`: the explorer, its HTTP API and the MySQL port. Every query runs in a guarded worker process."""

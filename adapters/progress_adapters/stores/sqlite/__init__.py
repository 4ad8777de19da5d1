"""A SQLite file as the store, for the processes of one machine."""

"""SQLite and PostgreSQL, which share their tables and their SQL."""

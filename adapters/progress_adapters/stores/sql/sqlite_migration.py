"""Make the tables of a new SQLite file, or turn those of format 1 into today's."""

import sqlite3

from progress_adapters.stores import rules
from progress_adapters.stores.sql.store import create_tables, save
from progress_adapters.stores.state import Answer, Asked, State


def bring_up_to_date(db: sqlite3.Connection, version: int) -> None:
    """Call this inside a transaction, with foreign keys off: the events stay where they are."""
    if version == 1:
        db.execute("CREATE TEMP TABLE old_runs AS SELECT * FROM runs")
        db.execute("DROP TABLE runs")
        db.execute("DROP TABLE requests")
    create_tables(db, serial="INTEGER PRIMARY KEY AUTOINCREMENT", name="TEXT")
    if version == 1:
        old = db.cursor()
        old.row_factory = sqlite3.Row
        for run in old.execute("SELECT * FROM old_runs ORDER BY place"):
            save(db, None, None, rules.Change(_state(db, run), is_sign_of_life=False), 0)
        for table in "old_runs", "writers", "questions":
            db.execute(f"DROP TABLE {table}")


def _state(db: sqlite3.Connection, run: sqlite3.Row) -> State:
    def rows(columns: str, table: str, order: str) -> sqlite3.Cursor:
        return db.execute(f"SELECT {columns} FROM {table} WHERE run = ? ORDER BY {order}", (run["id"],))

    questions = rows("stage, id, schema, answer_id, answer", "questions", "stage").fetchall()
    lifetime = run["expires_at"] and run["expires_at"] - run["heard_at"]
    state = State(
        summary=rules.summary_of_log(
            run["id"], (event for (event,) in rows("CAST(event AS BLOB)", "events", "n"))
        ),
        owner=run["owner"],
        silence=run["silence"],
        keep=lifetime and lifetime - (0 if run["ended"] else run["silence"]),
        stop_requested=bool(run["stop"]),
        questions={stage: Asked(asked, schema) for stage, asked, schema, _, _ in questions},
        answers={stage: Answer(asked, given, value) for stage, asked, _, given, value in questions if given},
        now=run["heard_at"],
        count=run["count"],
        sent=dict(rows("name, count", "writers", "name")),
        heard_at=run["heard_at"],
    )
    return rules.closed(state, run["ended"]) if run["ended"] else state

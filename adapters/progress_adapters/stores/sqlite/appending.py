"""Add one writer's next events to a run, once. The rules are those of Redis's `append.lua`."""

import time
from sqlite3 import Connection

from progress_adapters.stores.address import Address
from progress_adapters.stores.base import Batch, Receipt


def append(db: Connection, batch: Batch, address: Address) -> Receipt:
    """Call this inside a transaction."""
    now, run_id = time.time(), batch.run_id
    run = db.execute(
        "SELECT owner, ended, runs.count, coalesce(writers.count, 0) FROM runs"
        " LEFT JOIN writers ON run = id AND name = ? WHERE id = ? AND coalesce(expires_at > ?, 1)",
        (batch.writer, run_id, now),
    ).fetchone()
    owner, ended, count, stored = run or (None, None, 0, 0)
    if stored > batch.sent:  # a retry
        return "ok"
    if batch.is_owner and owner not in (None, batch.writer):
        return "taken"
    if ended:
        return "lost" if ended == "lost" else "ended" if batch.events else "ok"

    if run is None:
        _begin(db, run_id, now)
    if stored < batch.sent:  # the file has forgotten what it had confirmed
        ended = "lost"
    else:
        _add(db, batch, count)
        count, ended = count + len(batch.events), "whole" if batch.is_last else None
    if ended:
        db.execute("DELETE FROM questions WHERE run = ?", (run_id,))
    expires_at = address.keep and now + address.keep + (0 if ended else address.silence)
    owner = batch.writer if batch.is_owner else owner
    db.execute(
        "UPDATE runs SET owner = ?, count = ?, ended = ?, heard_at = ?, silence = ?, expires_at = ?"
        " WHERE id = ?",
        (owner, count, ended, now, address.silence, expires_at, run_id),
    )
    return "lost" if ended == "lost" else "ok"


def _begin(db: Connection, run_id: str, now: float) -> None:
    """Each new run clears away up to two that have expired, so the file keeps pace."""
    db.execute("DELETE FROM runs WHERE id = ?", (run_id,))
    db.execute(
        "DELETE FROM runs WHERE place IN (SELECT place FROM runs WHERE expires_at <= ? LIMIT 2)", (now,)
    )
    db.execute("INSERT INTO runs (id, heard_at, silence) VALUES (?, 0, 0)", (run_id,))


def _add(db: Connection, batch: Batch, count: int) -> None:
    run_id, total = batch.run_id, count + len(batch.events)
    if not batch.events:
        return
    db.executemany(
        "INSERT INTO events (run, n, last, event) VALUES (?, ?, ?, ?)",
        [
            (run_id, n, batch.is_last and n == total, event.decode())
            for n, event in enumerate(batch.events, count + 1)
        ],
    )
    db.execute(
        "REPLACE INTO writers VALUES (?, ?, ?)", (run_id, batch.writer, batch.sent + len(batch.events))
    )
    for stage, asked in batch.questions.items():
        if asked:
            db.execute("REPLACE INTO questions VALUES (?, ?, ?, ?, NULL, NULL)", (run_id, stage, *asked))
        else:
            db.execute("DELETE FROM questions WHERE run = ? AND stage = ?", (run_id, stage))
    if summary := batch.summary:
        db.execute(
            "UPDATE runs SET started_at = coalesce(started_at, ?) WHERE id = ?", (summary.started_at, run_id)
        )
    if summary and batch.is_owner:
        usage = summary.usage and summary.usage.model_dump_json(exclude_none=True)
        db.execute(
            "UPDATE runs SET status = ?, ended_at = ?, usage = ? WHERE id = ?",
            (summary.status, summary.ended_at, usage, run_id),
        )

-- Format 1. This is a stored format, which docs/stores.md describes. Times are in seconds.
CREATE TABLE runs (
    place INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    owner TEXT,
    count INTEGER NOT NULL DEFAULT 0,
    ended TEXT, -- 'whole' or 'lost', and NULL while the run is open
    heard_at REAL NOT NULL,
    silence REAL NOT NULL,
    expires_at REAL,
    stop INTEGER NOT NULL DEFAULT 0,
    status TEXT NOT NULL DEFAULT 'running',
    started_at REAL,
    ended_at REAL,
    usage TEXT
);
CREATE INDEX runs_by_status ON runs (status);
CREATE INDEX runs_by_expiry ON runs (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE events (
    place INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    n INTEGER NOT NULL,
    last INTEGER NOT NULL,
    event TEXT NOT NULL,
    UNIQUE (run, n)
);

CREATE TABLE writers (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    name TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (run, name)
) WITHOUT ROWID;

CREATE TABLE questions (
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    stage TEXT NOT NULL,
    id TEXT NOT NULL,
    schema TEXT NOT NULL,
    answer_id TEXT,
    answer TEXT,
    PRIMARY KEY (run, stage)
);

CREATE TABLE requests (
    place INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT NOT NULL
);

-- Format 2. This is a stored format, which docs/stores.md describes. Times are in seconds.
CREATE TABLE runs (
    place {serial},
    id {name} NOT NULL UNIQUE,
    record TEXT NOT NULL,
    search TEXT NOT NULL,
    count BIGINT NOT NULL,
    sent TEXT NOT NULL,
    heard_at DOUBLE PRECISION NOT NULL,
    lifetime DOUBLE PRECISION
);
CREATE INDEX runs_by_lifetime ON runs ((heard_at + lifetime)) WHERE lifetime IS NOT NULL;

CREATE TABLE IF NOT EXISTS events (
    place {serial},
    run {name} NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    n BIGINT NOT NULL,
    last INTEGER NOT NULL,
    event TEXT NOT NULL,
    UNIQUE (run, n)
);

CREATE TABLE pauses (
    run {name} PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    private TEXT NOT NULL
);

CREATE TABLE indexes (
    name {name} NOT NULL,
    place BIGINT NOT NULL REFERENCES runs (place) ON DELETE CASCADE,
    PRIMARY KEY (name, place)
);
CREATE INDEX indexes_by_place ON indexes (place);

CREATE TABLE counters (
    number INTEGER PRIMARY KEY,
    total BIGINT NOT NULL
);

CREATE TABLE requests (
    place {serial},
    run {name} NOT NULL
);

-- The record. A chain is named by its run's id, or is 'home'.
CREATE TABLE lines (
    chain TEXT NOT NULL,
    seq INTEGER NOT NULL,
    line BLOB NOT NULL,
    UNIQUE (chain, seq)
) STRICT;

-- Content small enough to commit with its event. Larger content is a file under artifacts/.
CREATE TABLE artifacts (
    digest BLOB NOT NULL UNIQUE,
    bytes BLOB NOT NULL
) STRICT;

-- Who may append to a run. `holder` is NULL when nobody does.
CREATE TABLE leases (
    run TEXT PRIMARY KEY,
    fence INTEGER NOT NULL,
    holder TEXT,
    expires_ms INTEGER NOT NULL,
    -- Earlier holders that lost the run while they may still have been alive.
    rivals TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Messages for a run's lease holder, which turns them into events.
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT NOT NULL,
    message TEXT NOT NULL
) STRICT;

-- A view for finding runs.
CREATE TABLE runs (
    run TEXT NOT NULL UNIQUE,
    repo BLOB NOT NULL,
    title TEXT NOT NULL,
    created_ms INTEGER NOT NULL
) STRICT;
CREATE INDEX runs_by_repo ON runs (repo);

-- A view for finding the run that made a request for approval.
CREATE TABLE requests (
    request TEXT PRIMARY KEY,
    run TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- A view: a run's state after its first `count` lines, signed like them.
CREATE TABLE checkpoints (
    run TEXT PRIMARY KEY,
    count INTEGER NOT NULL,
    state BLOB NOT NULL,
    signature BLOB NOT NULL
) STRICT;

ALTER TABLE runs ADD COLUMN parent TEXT;

-- A view: limits that several runs share, and what those runs have used of them. Both are JSON.
-- The name is a budget's, or 'run/ID' for what that run shares with its children.
CREATE TABLE pools (
    name TEXT PRIMARY KEY,
    limits TEXT NOT NULL,
    used TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- A view: each run's part in a pool, and what its call in flight has reserved.
CREATE TABLE draws (
    pool TEXT NOT NULL,
    run TEXT NOT NULL,
    used TEXT NOT NULL,
    held_money INTEGER NOT NULL,
    held_tokens INTEGER NOT NULL,
    PRIMARY KEY (pool, run)
) STRICT, WITHOUT ROWID;
CREATE INDEX draws_in_flight ON draws (pool) WHERE held_tokens > 0;

-- The rest are views of the home's chain.
CREATE TABLE memories (
    memory TEXT NOT NULL UNIQUE,
    repo BLOB NOT NULL,
    principal TEXT NOT NULL,
    note TEXT NOT NULL,
    source TEXT,
    status TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    expires_ms INTEGER NOT NULL
) STRICT;
CREATE INDEX memories_by_scope ON memories (repo, principal);

CREATE TABLE tokens (
    token TEXT PRIMARY KEY,
    run TEXT NOT NULL,
    expires_ms INTEGER NOT NULL,
    revoked INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX tokens_by_run ON tokens (run);

-- Runs that may have no new token. The empty name stands for all.
CREATE TABLE bars (run TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE pins (
    tool TEXT PRIMARY KEY,
    definition TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Views of the home's chain. `seq` is the place there of the line that records it.

-- Each change of the signing key, oldest first, as JSON that both keys have signed.
CREATE TABLE handovers (handover TEXT NOT NULL) STRICT;

-- Runs whose content has been collected.
CREATE TABLE collected (
    run TEXT PRIMARY KEY,
    seq INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Content that was removed on purpose. `seq` is NULL for what was collected, and not redacted.
CREATE TABLE removals (
    digest BLOB PRIMARY KEY,
    removed_ms INTEGER NOT NULL,
    seq INTEGER,
    -- For a file: a run has stored the same content since.
    is_back INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;

-- Content that was stored ahead of the event that names it, which a collection must leave alone.
CREATE TABLE arrivals (
    digest BLOB PRIMARY KEY,
    stored_ms INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

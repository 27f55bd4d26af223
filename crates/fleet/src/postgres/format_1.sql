CREATE TABLE provost_format (version bigint NOT NULL);
INSERT INTO provost_format VALUES (0);

CREATE FUNCTION now_ms() RETURNS bigint LANGUAGE sql VOLATILE
    AS 'SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint';

-- The tables of the journal's format 3, which says what each is for. A column that only a fleet has comes
-- last and has a default, so the same statements serve both. `rowid` stands in for SQLite's own.

CREATE TABLE lines (
    chain text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    line bytea NOT NULL,
    -- The transaction that added it, for readers that follow the journal.
    xact bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint,
    PRIMARY KEY (chain, seq)
);
CREATE INDEX lines_by_xact ON lines (xact);

CREATE TABLE artifacts (digest bytea PRIMARY KEY, bytes bytea NOT NULL);

CREATE TABLE leases (
    run text COLLATE "C" PRIMARY KEY,
    fence bigint NOT NULL,
    holder text,
    expires_ms bigint NOT NULL,
    rivals text NOT NULL,
    -- The fencing number of the holder whose machine has the run's workspace.
    workspace bigint,
    -- What keeps the holder waiting.
    waits_for text
) WITH (fillfactor = 70);

CREATE TABLE inbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run text COLLATE "C" NOT NULL,
    message text NOT NULL
);
CREATE INDEX inbox_by_run ON inbox (run);

CREATE TABLE runs (
    run text COLLATE "C" PRIMARY KEY,
    repo bytea NOT NULL,
    title text NOT NULL,
    created_ms bigint NOT NULL,
    parent text,
    rowid bigint GENERATED ALWAYS AS IDENTITY UNIQUE
);
CREATE INDEX runs_by_repo ON runs USING hash (repo);

CREATE TABLE requests (request text PRIMARY KEY, run text NOT NULL);

CREATE TABLE checkpoints (
    run text PRIMARY KEY,
    count bigint NOT NULL,
    state bytea NOT NULL,
    signature bytea NOT NULL
);

CREATE TABLE pools (name text COLLATE "C" PRIMARY KEY, limits text NOT NULL, used text NOT NULL) WITH (fillfactor = 50);

CREATE TABLE draws (
    pool text COLLATE "C" NOT NULL,
    run text COLLATE "C" NOT NULL,
    used text NOT NULL,
    held_money bigint NOT NULL,
    held_tokens bigint NOT NULL,
    PRIMARY KEY (pool, run)
);
CREATE INDEX draws_in_flight ON draws (pool) WHERE held_tokens > 0;

CREATE TABLE memories (
    memory text PRIMARY KEY,
    repo bytea NOT NULL,
    principal text NOT NULL,
    note text NOT NULL,
    source text,
    status text NOT NULL,
    created_ms bigint NOT NULL,
    expires_ms bigint NOT NULL,
    rowid bigint GENERATED ALWAYS AS IDENTITY
);
CREATE INDEX memories_by_principal ON memories (principal);

CREATE TABLE tokens (token text PRIMARY KEY, run text NOT NULL, expires_ms bigint NOT NULL, revoked bigint NOT NULL);
CREATE INDEX tokens_by_run ON tokens (run);

CREATE TABLE bars (run text PRIMARY KEY);
CREATE TABLE pins (tool text PRIMARY KEY, definition text NOT NULL);
CREATE TABLE handovers (handover text NOT NULL, rowid bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
CREATE TABLE collected (run text PRIMARY KEY, seq bigint NOT NULL);

CREATE TABLE removals (
    digest bytea PRIMARY KEY,
    removed_ms bigint NOT NULL,
    seq bigint,
    is_back bigint NOT NULL DEFAULT 0
);

CREATE TABLE arrivals (digest bytea PRIMARY KEY, stored_ms bigint NOT NULL);

-- The rate queues, which a crash empties. Their numbers go on, since callers from before it still hold some.

CREATE SEQUENCE ticket_numbers;
CREATE UNLOGGED TABLE tickets (
    id bigint PRIMARY KEY DEFAULT nextval('ticket_numbers'),
    provider text NOT NULL,
    holder text NOT NULL,
    tokens bigint NOT NULL,
    admitted bigint NOT NULL,
    expires_ms bigint NOT NULL
);
CREATE UNLOGGED TABLE sent (
    ticket bigint PRIMARY KEY,
    provider text NOT NULL,
    at_ms bigint NOT NULL,
    tokens bigint NOT NULL
);
CREATE INDEX sent_by_time ON sent (provider, at_ms);
CREATE UNLOGGED TABLE providers (provider text PRIMARY KEY, learnt text NOT NULL);

-- What only a fleet has.

-- One row: the secret under which every member makes the fingerprints of credentials.
CREATE TABLE fleet (fingerprint bytea NOT NULL, is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only));

CREATE TABLE members (
    public_key text PRIMARY KEY,
    name text NOT NULL,
    retired bigint NOT NULL,
    rowid bigint GENERATED ALWAYS AS IDENTITY
);

-- Runs whose queue has yet to hear of a change. `count` is the length of the run's chain then.
CREATE TABLE summonses (
    run text PRIMARY KEY,
    queue text NOT NULL,
    lease_ms bigint NOT NULL,
    count bigint NOT NULL,
    at_ms bigint NOT NULL
);

-- Each connection's latest commit, for when the reply to one is lost.
CREATE TABLE commits (
    connection bigint PRIMARY KEY,
    count bigint NOT NULL,
    at_ms bigint NOT NULL,
    is_closed boolean NOT NULL DEFAULT false
) WITH (fillfactor = 50);

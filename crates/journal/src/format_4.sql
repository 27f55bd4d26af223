-- From this format on, a line of a run may be stored as its differences from an earlier one, and content may be compressed.
ALTER TABLE artifacts ADD COLUMN is_deflated INTEGER NOT NULL DEFAULT 0;

-- Whose caches each of the latest revisions emptied. An empty tenant is all of them.
CREATE TABLE invalidations (
    revision {key},
    tenant   TEXT NOT NULL
);

-- The low bits of the row keys that each live process mints.
CREATE TABLE host_numbers (
    number     {key},
    holder     BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

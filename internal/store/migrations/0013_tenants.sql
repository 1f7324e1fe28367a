-- What the operator has decided for a tenant. Most tenants have no row, and 0 is "none" in every column.
CREATE TABLE tenants (
    name             TEXT PRIMARY KEY,
    suspended_at     BIGINT NOT NULL DEFAULT 0,
    reason           TEXT NOT NULL DEFAULT '',
    -- None of its deliveries expires before this time.
    spared_until     BIGINT NOT NULL DEFAULT 0,
    max_open_runs    BIGINT NOT NULL DEFAULT 0,
    max_stored_bytes BIGINT NOT NULL DEFAULT 0,
    max_backlog      BIGINT NOT NULL DEFAULT 0,
    -- The hosts cancel the tenant's open runs up to this key.
    cancel_through   BIGINT NOT NULL DEFAULT 0
) {clustered};

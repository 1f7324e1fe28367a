CREATE TABLE api_keys (
    id         {key},
    tenant     TEXT NOT NULL,
    opaque     TEXT NOT NULL,
    hash       {blob} NOT NULL,
    subject    TEXT NOT NULL,
    scopes     TEXT NOT NULL,
    service    BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT NOT NULL
);

CREATE INDEX api_keys_by_tenant ON api_keys (tenant, id);

-- A browser's sign-in. It holds either the key it was opened with or a login's principal.
CREATE TABLE sessions (
    hash       {blob} PRIMARY KEY,
    api_key    BIGINT NOT NULL,
    login      TEXT NOT NULL,
    expires_at BIGINT NOT NULL
) {clustered};

CREATE INDEX sessions_by_expiry ON sessions (expires_at);

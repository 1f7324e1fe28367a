-- Entries wait here, each under a MAC, until a background pass chains them.
CREATE TABLE audit_queue (
    id     {key},
    tenant TEXT NOT NULL,
    entry  TEXT NOT NULL,
    mac    TEXT NOT NULL
);

CREATE TABLE audit_entries (
    tenant TEXT NOT NULL,
    seq    BIGINT NOT NULL,
    entry  TEXT NOT NULL,
    hash   TEXT NOT NULL,
    PRIMARY KEY (tenant, seq)
) {clustered};

CREATE TABLE audit_checkpoints (
    tenant    TEXT NOT NULL,
    seq       BIGINT NOT NULL,
    root      TEXT NOT NULL,
    signature TEXT NOT NULL,
    PRIMARY KEY (tenant, seq)
) {clustered};

-- The end of each chain, under a MAC, which guards entries that no checkpoint anchors yet.
CREATE TABLE audit_heads (
    tenant    TEXT PRIMARY KEY,
    seq       BIGINT NOT NULL,
    hash      TEXT NOT NULL,
    anchored  BIGINT NOT NULL,
    anchor_by BIGINT NOT NULL,
    mac       TEXT NOT NULL
) {clustered};

CREATE INDEX audit_heads_due ON audit_heads (anchor_by) WHERE anchor_by > 0;

-- What each tenant's search index holds, and how far it has read. See internal/search.
CREATE TABLE search_manifests (
    tenant   TEXT PRIMARY KEY,
    version  BIGINT NOT NULL,
    manifest TEXT NOT NULL
);

CREATE TABLE search_pages (
    segment BIGINT NOT NULL,
    page    BIGINT NOT NULL,
    entries {blob} NOT NULL,
    PRIMARY KEY (segment, page)
);

-- What the run's definition computed as its title.
ALTER TABLE runs ADD COLUMN title TEXT NOT NULL DEFAULT '';

CREATE INDEX interrupts_by_tenant ON interrupts (tenant, id);

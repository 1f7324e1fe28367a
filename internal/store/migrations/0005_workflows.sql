-- One row for each distinct definition. Runs point here, so rows never change.
CREATE TABLE workflow_definitions (
    id       {key},
    hash     TEXT NOT NULL UNIQUE,
    document {blob} NOT NULL
);

CREATE TABLE workflow_revisions (
    tenant     TEXT NOT NULL,
    workflow   TEXT NOT NULL,
    revision   BIGINT NOT NULL,
    live       INTEGER NOT NULL,
    definition BIGINT NOT NULL,
    summary    {blob} NOT NULL,
    PRIMARY KEY (tenant, workflow, revision)
);

CREATE UNIQUE INDEX workflow_revisions_live ON workflow_revisions (tenant, workflow) WHERE live = 1;

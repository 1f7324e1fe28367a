CREATE TABLE approvers (
    id      {key},
    tenant  TEXT NOT NULL,
    person  TEXT NOT NULL,
    -- No two people share an email address or a login, or one could vote twice.
    email   TEXT,
    login   TEXT,
    -- Sealed, because a notification URL may hold a secret.
    profile {blob} NOT NULL
);
CREATE INDEX approvers_by_tenant ON approvers (tenant, id);
CREATE UNIQUE INDEX approvers_by_person ON approvers (tenant, person);
CREATE UNIQUE INDEX approvers_by_email ON approvers (tenant, email);
CREATE UNIQUE INDEX approvers_by_login ON approvers (tenant, login);

-- A ref is one way to name people: person:ana, group:finance or role:cfo.
CREATE TABLE approver_refs (
    tenant   TEXT NOT NULL,
    ref      TEXT NOT NULL,
    approver BIGINT NOT NULL,
    PRIMARY KEY (tenant, ref, approver)
) {clustered};
CREATE INDEX approver_refs_by_approver ON approver_refs (approver);

CREATE TABLE interrupts (
    id       {key},
    run      BIGINT NOT NULL,
    tenant   TEXT NOT NULL,
    -- 1 when it is in every person's inbox; otherwise see interrupt_refs.
    everyone BIGINT NOT NULL,
    outcome  TEXT NOT NULL,
    closed   BIGINT NOT NULL DEFAULT 0,
    -- The small columns come first: SQLite reads a row only as far as it must.
    summary  {blob} NOT NULL,
    ballot   {blob},
    callback {blob},
    result   {blob},
    event    {blob} NOT NULL
);
CREATE INDEX interrupts_by_run ON interrupts (run);
CREATE INDEX interrupts_pending ON interrupts (tenant, everyone, id) WHERE outcome = 'pending';

-- Whom each pending interrupt names as its approvers.
CREATE TABLE interrupt_refs (
    tenant    TEXT NOT NULL,
    ref       TEXT NOT NULL,
    interrupt BIGINT NOT NULL,
    PRIMARY KEY (tenant, ref, interrupt)
) {clustered};

CREATE TABLE interrupt_resends (
    interrupt   BIGINT NOT NULL,
    destination TEXT NOT NULL,
    sent_at     BIGINT NOT NULL,
    PRIMARY KEY (interrupt, destination)
) {clustered};

-- The highest id signs. The others were retired when the next was created.
CREATE TABLE token_keys (
    id         {key},
    secret     {blob} NOT NULL,
    created_at BIGINT NOT NULL
);

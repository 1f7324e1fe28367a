CREATE TABLE slack_apps (
    tenant       TEXT PRIMARY KEY,
    team         TEXT NOT NULL,
    team_name    {blob} NOT NULL,
    bot          TEXT NOT NULL,
    revision     BIGINT NOT NULL,
    connected_at BIGINT NOT NULL,
    uses_socket  INTEGER NOT NULL,
    -- The tokens and the signing secret.
    sealed       {blob} NOT NULL,
    UNIQUE (team, bot)
);

-- Each message that shows a request, under the key of the delivery that posted it.
CREATE TABLE slack_copies (
    id        {key},
    tenant    TEXT NOT NULL,
    team      TEXT NOT NULL,
    -- The interrupt's key.
    subject   BIGINT NOT NULL,
    channel   TEXT NOT NULL,
    ts        TEXT NOT NULL,
    address   TEXT NOT NULL,
    -- An approver's id, or empty for a message in a channel.
    recipient TEXT NOT NULL,
    -- The version of the request that it shows.
    shown     TEXT NOT NULL
);
CREATE INDEX slack_copies_of_subject ON slack_copies (subject);
CREATE INDEX slack_copies_by_place ON slack_copies (tenant, channel, ts);

-- The team and the user, with a slash between them.
ALTER TABLE approvers ADD COLUMN slack TEXT;
CREATE UNIQUE INDEX approvers_by_slack ON approvers (tenant, slack) WHERE slack IS NOT NULL;

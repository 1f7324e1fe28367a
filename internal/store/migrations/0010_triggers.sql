-- A hook has a row only once its secret has been rotated.
CREATE TABLE hook_salts (
    hook                {blob} PRIMARY KEY,
    salt                TEXT NOT NULL,
    previous_salt       TEXT NOT NULL,
    previous_expires_at BIGINT NOT NULL
) {clustered};

CREATE TABLE hook_messages (
    digest     {blob} PRIMARY KEY,
    run_id     TEXT NOT NULL,
    -- Whether the message had a signed id, which tells it from another with the same time and body.
    had_id     BOOLEAN NOT NULL,
    expires_at BIGINT NOT NULL
) {clustered};

CREATE INDEX hook_messages_by_expiry ON hook_messages (expires_at);

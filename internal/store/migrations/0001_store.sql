CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value {blob} NOT NULL
);

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
) {clustered};

INSERT INTO counters (name, value) VALUES ('revision', 0), ('host', 0);

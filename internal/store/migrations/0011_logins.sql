-- The people whom the identity provider has vouched for. Some providers give one
-- person several subjects, each of which has a row that names the same login.
CREATE TABLE logins (
    tenant  TEXT NOT NULL,
    subject TEXT NOT NULL,
    login   TEXT NOT NULL,
    -- These are kept in the row whose subject is the login. The address is verified, and in lower case.
    name    TEXT NOT NULL,
    email   TEXT NOT NULL,
    seen_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, subject)
) {clustered};
CREATE INDEX logins_by_login ON logins (tenant, login);
CREATE INDEX logins_by_email ON logins (tenant, email);

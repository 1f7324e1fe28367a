-- How much mail each approver has had lately. The level sets the gap before the next.
CREATE TABLE mail_paces (
    tenant      TEXT NOT NULL,
    -- The fingerprint of a person and their address.
    destination TEXT NOT NULL,
    level       BIGINT NOT NULL,
    sent_at     BIGINT NOT NULL,
    -- What the latest mail was about.
    interrupt   BIGINT NOT NULL,
    PRIMARY KEY (tenant, destination)
) {clustered};

-- Emails that were put off. Covered is 1 once another mail has carried their link.
CREATE TABLE held_notices (
    interrupt   BIGINT NOT NULL,
    destination TEXT NOT NULL,
    tenant      TEXT NOT NULL,
    covered     BIGINT NOT NULL,
    PRIMARY KEY (interrupt, destination)
) {clustered};
CREATE INDEX held_notices_by_destination ON held_notices (tenant, destination, covered, interrupt);

-- Notices to many people wait among the fan-outs too, a batch in each row, sealed in endpoints.
-- Their subject is the interrupt, or 0 for a note. It is NULL for an event's subscriptions.
ALTER TABLE outbox_fanouts ADD COLUMN subject BIGINT;
CREATE INDEX outbox_fanouts_of_subject ON outbox_fanouts (subject) WHERE subject IS NOT NULL;

-- Closing an interrupt withdraws only its latest notices at once.
DROP INDEX outbox_of_subject;
CREATE INDEX outbox_of_subject ON outbox (subject, id) WHERE subject IS NOT NULL;

-- The opaque id of the run that goes on from this one. Setting it is what makes a retry the only one.
ALTER TABLE runs ADD COLUMN retried_as TEXT;

-- 1 for a run that an operator's cancel has stopped, and that has only its cleanup left.
ALTER TABLE runs ADD COLUMN cleans_up INTEGER NOT NULL DEFAULT 0;

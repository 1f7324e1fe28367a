-- A large value is stored once in a run's log. This is how many more bytes a row's records
-- come to with their values put back, by which readers page and reserve memory.
ALTER TABLE run_log ADD COLUMN repeated BIGINT NOT NULL DEFAULT 0;

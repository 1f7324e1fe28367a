-- The id rises with time, so it also says when a record may be pruned.
CREATE TABLE idempotency (
    id     {key},
    lookup {blob} NOT NULL UNIQUE,
    answer {blob} NOT NULL
);

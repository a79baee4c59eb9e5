-- One row for each run of an inventory job that has ended. docs/operations.md describes it.

CREATE TABLE stocktake.jobs (
  job text NOT NULL,
  started_at timestamptz NOT NULL,
  ended_at timestamptz NOT NULL,
  bucket text NOT NULL,
  configuration_id text NOT NULL,
  owner text,
  destination text NOT NULL,
  scheduled boolean NOT NULL,
  outcome text NOT NULL,
  objects bigint NOT NULL,
  files integer NOT NULL,
  object_bytes numeric,
  report_bytes bigint,
  manifest text,
  error text,
  PRIMARY KEY (job, started_at)
);
CREATE INDEX ON stocktake.jobs (ended_at);
CREATE INDEX ON stocktake.jobs (bucket, configuration_id, ended_at);

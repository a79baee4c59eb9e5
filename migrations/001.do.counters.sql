-- docs/counters.md describes these tables. Every writer holds one advisory lock (see revision.ts), which is
-- what keeps names unique: a unique B-tree could not hold a long URL.

CREATE TABLE stocktake.users (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text COLLATE "C" NOT NULL
);
CREATE INDEX ON stocktake.users USING hash (name);

CREATE TABLE stocktake.actions (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text COLLATE "C" NOT NULL
);
CREATE INDEX ON stocktake.actions USING hash (name);

CREATE TABLE stocktake.slice_counts (
  time timestamptz NOT NULL,
  user_id integer NOT NULL,
  action_id integer NOT NULL,
  count bigint NOT NULL,
  PRIMARY KEY (user_id, time, action_id)
);
CREATE INDEX ON stocktake.slice_counts (time, action_id);

-- Who acted is a bitmap, in blocks of 1,024 user ids, so that distinct users of any range are exact and cheap.
CREATE TABLE stocktake.action_rollups (
  time timestamptz NOT NULL,
  seconds integer NOT NULL,
  action_id integer NOT NULL,
  user_block integer NOT NULL,
  count bigint NOT NULL,
  user_bits bit(1024) NOT NULL,
  PRIMARY KEY (seconds, time, action_id, user_block)
);

CREATE TABLE stocktake.user_rollups (
  time timestamptz NOT NULL,
  user_id integer NOT NULL,
  count bigint NOT NULL,
  PRIMARY KEY (time, user_id)
);

CREATE TABLE stocktake.watched_events (
  time timestamptz NOT NULL,
  id bigint GENERATED ALWAYS AS IDENTITY,
  user_id integer NOT NULL,
  action_id integer NOT NULL,
  count bigint NOT NULL,
  detail text,
  PRIMARY KEY (time, id)
);
CREATE INDEX ON stocktake.watched_events (user_id, time);

-- A removed entry stays, with the time of its removal, for the events that were still on their way.
CREATE TABLE stocktake.watchlist (
  kind text NOT NULL CHECK (kind IN ('user', 'action')),
  name text COLLATE "C" NOT NULL,
  until timestamptz
);

CREATE TABLE stocktake.forgotten (
  name_hash bytea PRIMARY KEY,
  until timestamptz NOT NULL
);

-- A producer numbers its batches, so all that it ever sent is one row and usually one range.
CREATE TABLE stocktake.ledger (
  producer uuid PRIMARY KEY,
  sequences int8multirange NOT NULL
);

-- One row, which every writer raises. While it stays the same, a reader's knowledge of the ledger holds.
CREATE TABLE stocktake.revision (number bigint NOT NULL);
INSERT INTO stocktake.revision VALUES (0);

CREATE TABLE stocktake.imports (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  digest text NOT NULL,
  head_digest text NOT NULL,
  bytes bigint NOT NULL,
  rows bigint NOT NULL DEFAULT 0,
  -- The times of the rows that this import added.
  span tstzrange NOT NULL DEFAULT 'empty',
  path text NOT NULL,
  imported_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON stocktake.imports (bytes);

-- A hash of each imported row, by ten minutes, so that a log is still known when its bytes have changed.
CREATE TABLE stocktake.imported_rows (
  import_id integer NOT NULL,
  time timestamptz NOT NULL,
  hashes bigint[] NOT NULL
);
ALTER TABLE stocktake.imported_rows ALTER hashes SET STORAGE EXTERNAL;
CREATE INDEX ON stocktake.imported_rows (import_id, time);

-- One row. The id keeps installations that share a memcached apart; the workers write their slice length.
CREATE TABLE stocktake.ring (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  slice_seconds integer
);
INSERT INTO stocktake.ring DEFAULT VALUES;

-- An overflow would fail a whole commit, and every retry of it, for the sake of one absurd count.
CREATE FUNCTION stocktake.capped(count numeric) RETURNS bigint
  LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN least(count, 9223372036854775807)::bigint;

CREATE FUNCTION stocktake.user_block(user_id integer) RETURNS integer
  LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN user_id >> 10;

CREATE FUNCTION stocktake.user_bit(user_id integer) RETURNS bit(1024)
  LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN B'1'::bit(1024) >> (user_id & 1023);

CREATE FUNCTION stocktake.period_start(seconds integer, moment timestamptz) RETURNS timestamptz
  LANGUAGE sql IMMUTABLE PARALLEL SAFE
  RETURN date_bin(make_interval(secs => seconds), moment, timestamptz '1970-01-01 00:00+00');

CREATE VIEW stocktake.counts AS
  SELECT c.time, u.name AS user_name, a.name AS action, c.count
  FROM stocktake.slice_counts c
  JOIN stocktake.users u ON u.id = c.user_id
  JOIN stocktake.actions a ON a.id = c.action_id;

CREATE VIEW stocktake.action_totals AS
  SELECT r.seconds, r.time, a.name AS action, sum(r.count) AS count, sum(bit_count(r.user_bits)) AS users
  FROM stocktake.action_rollups r
  JOIN stocktake.actions a ON a.id = r.action_id
  -- Ten-minute slices fall unevenly into quarter hours, which would chart a steady rate as a sawtooth.
  WHERE r.seconds >= 3600
  GROUP BY r.seconds, r.time, a.id;

CREATE VIEW stocktake.events AS
  SELECT e.time, u.name AS user_name, a.name AS action, e.count, e.detail
  FROM stocktake.watched_events e
  JOIN stocktake.users u ON u.id = e.user_id
  JOIN stocktake.actions a ON a.id = e.action_id;

-- Counts move from a row each into pages. docs/counters.md describes the tables, and src/counters/pages the bytes.
-- This sets the old tables aside, so that a worker of 0.1.0 can commit nothing more, while the views still show
-- them. src/counters/database/old-counts.ts then moves their rows, and calls drop_old_counts.

ALTER TABLE stocktake.slice_counts RENAME TO old_slice_counts;
ALTER TABLE stocktake.action_rollups RENAME TO old_action_rollups;
ALTER TABLE stocktake.user_rollups RENAME TO old_user_rollups;

CREATE TABLE stocktake.action_pages (
  seconds integer NOT NULL,
  time timestamptz NOT NULL,
  action_id integer NOT NULL,
  user_id integer NOT NULL,
  last_action_id integer NOT NULL,
  actions bytea NOT NULL,
  user_counts bytea NOT NULL,
  totals bytea NOT NULL,
  bitmaps bytea NOT NULL,
  users bytea NOT NULL,
  counts bytea NOT NULL,
  PRIMARY KEY (seconds, time, action_id, user_id)
);

CREATE TABLE stocktake.user_pages (
  bucket integer NOT NULL,
  time timestamptz NOT NULL,
  action_id integer NOT NULL,
  user_id integer NOT NULL,
  start_and_step bytea NOT NULL,
  steps bytea NOT NULL,
  actions bytea NOT NULL,
  users bytea NOT NULL,
  counts bytea NOT NULL,
  PRIMARY KEY (bucket, time, action_id, user_id)
);

CREATE TABLE stocktake.imported_counts (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  time timestamptz NOT NULL,
  import_id integer NOT NULL,
  sign integer NOT NULL,
  facts bytea NOT NULL
);

DO $$ DECLARE
  statement text;
BEGIN
  FOR statement IN
    -- Packed numbers hardly compress, and trying costs more than all the rest of a commit.
    SELECT format('ALTER TABLE %s ALTER %I SET STORAGE EXTERNAL', attrelid::regclass, attname) FROM pg_attribute
    WHERE attrelid = ANY ('{stocktake.action_pages, stocktake.user_pages, stocktake.imported_counts}'::regclass[])
      AND atttypid = 'bytea'::regtype
    UNION ALL
    -- Whoever could read or write the counts still can.
    SELECT format('GRANT %s ON stocktake.action_pages, stocktake.user_pages, stocktake.imported_counts TO %s',
      privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
    WHERE oid = 'stocktake.old_slice_counts'::regclass
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

-- A writer numbers its new names itself, on from the last.
ALTER TABLE stocktake.users ALTER id DROP IDENTITY;
ALTER TABLE stocktake.actions ALTER id DROP IDENTITY;
ALTER TABLE stocktake.imports ALTER id DROP IDENTITY;

-- Both are null in an import by 0.1.0, which kept too little to be undone.
ALTER TABLE stocktake.imports ADD added_rows bigint, ADD continues integer;
ALTER TABLE stocktake.watched_events ADD import_id integer;
CREATE INDEX ON stocktake.imported_rows (time);

-- Reads a packed list of numbers. One that no bigint can hold reads as the largest that can.
CREATE FUNCTION stocktake.unpack(packed bytea) RETURNS bigint[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  header integer := ('x' || encode(substr(packed, 1, 4), 'hex'))::bit(32)::integer;
  width integer := (header >> 24) & 127;
  bytes bytea := substr(packed, 5);
  last integer := length(bytes) - 1;
  numbers bigint[];
BEGIN
  CASE width
    WHEN 1 THEN numbers := ARRAY(SELECT get_byte(bytes, generate_series(0, last))::bigint);
    WHEN 2 THEN numbers := ARRAY(
      SELECT get_byte(bytes, at) * 256::bigint + get_byte(bytes, at + 1) FROM (SELECT generate_series(0, last, 2) AS at) starts);
    WHEN 3 THEN numbers := ARRAY(
      SELECT get_byte(bytes, at) * 65536::bigint + get_byte(bytes, at + 1) * 256 + get_byte(bytes, at + 2)
      FROM (SELECT generate_series(0, last, 3) AS at) starts);
    ELSE numbers := ARRAY(
      SELECT CASE WHEN digits < lpad('8000000000000000', 64, '0') THEN ('x' || right(digits, 16))::bit(64)::bigint
        ELSE 9223372036854775807 END
      FROM generate_series(0, last, width) at,
        LATERAL (SELECT lpad(encode(substr(bytes, at + 1, width), 'hex'), 64, '0') COLLATE "C" AS digits) hex);
  END CASE;
  RETURN CASE WHEN header < 0 THEN array_fill(numbers[1], ARRAY[header & 16777215]) ELSE numbers END;
END $$;

-- One user's rows of the view `counts`, without reading everyone's.
CREATE FUNCTION stocktake.counts_of(user_name text) RETURNS TABLE ("time" timestamptz, action text, count bigint)
LANGUAGE sql STABLE PARALLEL SAFE BEGIN ATOMIC
  SELECT to_timestamp(clock[1] + fact.steps * clock[2]), a.name, fact.count
  FROM stocktake.users u
  JOIN stocktake.user_pages p ON p.bucket = u.id % 256
  CROSS JOIN stocktake.unpack(p.start_and_step) clock
  CROSS JOIN unnest(stocktake.unpack(p.steps), stocktake.unpack(p.actions), stocktake.unpack(p.users), stocktake.unpack(p.counts))
    AS fact (steps, action_id, user_quotient, count)
  JOIN stocktake.actions a ON a.id = fact.action_id
  WHERE u.name = counts_of.user_name AND fact.user_quotient = u.id / 256;
END;

-- The views are replaced, not dropped, so that their grants and whatever was built on them stay.
CREATE FUNCTION stocktake.drop_old_counts() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  CREATE OR REPLACE VIEW stocktake.counts AS
    SELECT p.time, u.name AS user_name, a.name AS action, fact.count
    FROM stocktake.action_pages p
    CROSS JOIN unnest(
      ARRAY(
        SELECT unnest(array_fill(id, ARRAY[users::integer]))
        FROM unnest(stocktake.unpack(p.actions), stocktake.unpack(p.user_counts)) AS action (id, users)
      ),
      stocktake.unpack(p.users),
      stocktake.unpack(p.counts)
    ) AS fact (action_id, user_id, count)
    JOIN stocktake.users u ON u.id = fact.user_id
    JOIN stocktake.actions a ON a.id = fact.action_id
    WHERE p.seconds = 0;

  CREATE OR REPLACE VIEW stocktake.action_totals AS
    SELECT p.seconds, p.time, a.name AS action, sum(total.count) AS count, sum(total.users) AS users
    FROM stocktake.action_pages p
    CROSS JOIN unnest(stocktake.unpack(p.actions), stocktake.unpack(p.totals), stocktake.unpack(p.user_counts))
      AS total (action_id, count, users)
    JOIN stocktake.actions a ON a.id = total.action_id
    WHERE p.seconds > 0
    GROUP BY p.seconds, p.time, a.id;

  DROP TABLE stocktake.old_slice_counts, stocktake.old_action_rollups, stocktake.old_user_rollups;
  DROP FUNCTION stocktake.capped, stocktake.user_block, stocktake.user_bit;
END $$;

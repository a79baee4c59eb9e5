-- Where changes are captured (CREATE PUBLICATION ... FOR ALL TABLES), only a table with a primary key can be updated.

-- Running workers use the tables that this and 004 change, in several orders.
-- If that deadlocks, let go of them all and wait again.
DO $$ BEGIN
  LOOP
    BEGIN
      LOCK stocktake.watchlist, stocktake.revision, stocktake.imports, stocktake.imported_rows, stocktake.users,
        stocktake.actions, stocktake.watched_events, stocktake.slice_counts, stocktake.action_rollups, stocktake.user_rollups;
      EXIT;
    EXCEPTION WHEN deadlock_detected THEN
    END;
  END LOOP;
END $$;

ALTER TABLE stocktake.watchlist ADD id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY;
ALTER TABLE stocktake.revision ADD id integer PRIMARY KEY DEFAULT 1;
ALTER TABLE stocktake.imported_rows ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY;

// The rollups hold nothing that slice_counts does not, and change in the same transaction.

/** The periods of action_rollups, longest first. Every time zone's hours begin on a quarter of a UTC hour. */
export const ACTION_PERIODS = [86_400, 3600, 900] as const;
/** The period of user_rollups. */
export const USER_PERIOD = 86_400;

const ACTION_PERIOD_ROWS = `unnest(ARRAY[${ACTION_PERIODS}]) AS seconds`;

/** Common table expressions that add `cells`, rows like those of slice_counts, to the rollups. */
export const ADD_TO_ROLLUPS = `
  added_to_users AS (
    INSERT INTO user_rollups AS old
    SELECT period_start(${USER_PERIOD}, time), user_id, capped(sum(count)) FROM cells GROUP BY 1, 2 ORDER BY 1, 2
    ON CONFLICT (time, user_id) DO UPDATE SET count = capped(old.count::numeric + excluded.count)
  ),
  added_to_actions AS (
    INSERT INTO action_rollups AS old
    SELECT period_start(seconds, time), seconds, action_id, block, capped(sum(count)), bit_or(bits)
    FROM (
      SELECT time, action_id, user_block(user_id) AS block, sum(count) AS count, bit_or(user_bit(user_id)) AS bits
      FROM cells GROUP BY 1, 2, 3
    ) blocks, ${ACTION_PERIOD_ROWS}
    GROUP BY 2, 1, 3, 4 ORDER BY 2, 1, 3, 4
    ON CONFLICT (seconds, time, action_id, user_block) DO UPDATE
      SET count = capped(old.count::numeric + excluded.count), user_bits = old.user_bits | excluded.user_bits
  )`;

/** The same in reverse, for `cells` that are all of some users' counts in some UTC days. */
export const SUBTRACT_FROM_ROLLUPS = `
  taken_from_users AS (
    DELETE FROM user_rollups
    WHERE (time, user_id) IN (SELECT period_start(${USER_PERIOD}, time), user_id FROM cells)
  ),
  blocks AS (
    SELECT period_start(seconds, time) AS time, seconds, action_id, user_block(user_id) AS user_block,
      sum(count) AS count, bit_or(user_bit(user_id)) AS bits
    FROM cells, ${ACTION_PERIOD_ROWS} GROUP BY 1, 2, 3, 4
  ),
  emptied_blocks AS (
    DELETE FROM action_rollups r USING blocks b
    WHERE (r.seconds, r.time, r.action_id, r.user_block) = (b.seconds, b.time, b.action_id, b.user_block)
      AND r.user_bits = b.bits
  ),
  reduced_blocks AS (
    UPDATE action_rollups r SET count = greatest(r.count - b.count, 0), user_bits = r.user_bits & ~b.bits
    FROM blocks b
    WHERE (r.seconds, r.time, r.action_id, r.user_block) = (b.seconds, b.time, b.action_id, b.user_block)
      AND r.user_bits <> b.bits
  )`;

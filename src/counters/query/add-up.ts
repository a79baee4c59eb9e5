import { numbersSql, timesSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import { findNames } from '../database/names.js';
import { ACTION_PAGES, ROLLUPS, readTotals, TOTALS_SQL } from '../pages/action-pages.js';
import type { Facts } from '../pages/facts.js';
import { ByteReader } from '../pages/numbers.js';
import { readBytes } from '../pages/table.js';
import { readUser } from '../pages/user-pages.js';
import type { Live } from './open-slices.js';
import { coverWithRollups } from './periods.js';
import { actionIdsSql, isActionInScope, type Scope, type Span, tooManyRows } from './scope.js';
import { PeriodSums, type Sum } from './sums.js';

export interface CountsPlan {
  scope: Scope;
  byUser: boolean;
  byAction: boolean;
  /** Sums for each of these, for each slice, or for the whole scope. */
  periods: Span[] | 'slices' | undefined;
  /** Of each period. */
  top: number | undefined;
  maxRows: number;
}

/** Adds up the stored and the live counts in scope. Pages arrive in order of time, so few periods are open at once. */
export async function addUp(transaction: Transaction, live: Live, plan: CountsPlan): Promise<Sum[]> {
  const { scope, byUser, byAction } = plan;
  const user = await findUser(transaction, live, scope);
  const actions = await findActions(transaction, live, scope);
  if (user === 0 || actions?.size === 0) return [];

  const [since, until] = scope.span.map((time) => Math.ceil(time / 1000)) as Span;
  const periodOf = periodFinder(plan.periods);
  // Another query may meanwhile learn of further names, which none of these facts has.
  const grouping = { byUser: byUser || user !== undefined, byAction, userLimit: live.users.idLimit };
  const open = new Map<number, PeriodSums>();
  const finished: Sum[] = [];
  let current: number | undefined;

  function sumsAt(time: number): PeriodSums {
    const period = periodOf(time * 1000);
    const sums = open.get(period) ?? new PeriodSums(grouping);
    open.set(period, sums);
    return sums;
  }

  function finish(period: number): void {
    for (const sum of open.get(period)?.finish(period, plan.top) ?? []) finished.push(sum);
    open.delete(period);
    if (!plan.top && finished.length > plan.maxRows) throw tooManyRows(plan.maxRows);
  }

  /** No stored count of an earlier period is still to come. */
  function reach(time: number): void {
    const period = periodOf(time * 1000);
    if (current !== undefined && current !== period) finish(current);
    current = period;
  }

  /** They are sorted. */
  function addFacts(facts: Facts, onTime?: (time: number) => void): void {
    let sums: PeriodSums | undefined;
    let sumsTime = Number.NaN;
    for (let from = 0, to = 0; from < facts.length; from = to) {
      const time = facts.times[from] as number;
      const action = facts.actions[from] as number;
      while (to < facts.length && facts.actions[to] === action && facts.times[to] === time) to++;
      if (time < since || time >= until || actions?.has(action) === false) continue;
      if (time !== sumsTime) {
        onTime?.(time);
        [sums, sumsTime] = [sumsAt(time), time];
      }
      sums?.addFacts(facts, from, to);
    }
  }

  function addTotals(page: Buffer): void {
    const { time, totals } = readTotals(new ByteReader(page));
    reach(time);
    const sums = sumsAt(time);
    for (const total of totals) if (actions?.has(total.action) !== false) sums.addTotal(total);
  }

  for (const facts of live.facts) addFacts(user ? facts.filter((at) => facts.users[at] === user) : facts);
  if (user) await readUser(transaction, user, (facts) => addFacts(facts, reach), [since, until]);
  else if (byUser)
    await readBytes(transaction, pagesSql(ACTION_PAGES.bytesSql, plan, actions), (page) =>
      addFacts(ACTION_PAGES.decode(page), reach),
    );
  else await readBytes(transaction, pagesSql(TOTALS_SQL, plan, actions), addTotals);
  for (const period of open.keys()) finish(period);
  return finished;
}

/** The id of the scope's user, or 0 if there is no such user. */
async function findUser(transaction: Transaction, live: Live, { user }: Scope): Promise<number | undefined> {
  if (user === undefined) return undefined;
  return live.users.idOf(user) ?? (await findNames(transaction, 'users', [user])).ids[0];
}

/** The ids of the actions in scope, unless that is all of them. */
async function findActions(
  transaction: Transaction,
  live: Live,
  scope: Scope,
): Promise<Set<number> | undefined> {
  const select = actionIdsSql(scope);
  if (!select) return undefined;
  const ids = new Set<number>((await transaction.query(`SELECT ARRAY(${select}) AS ids`)).rows[0].ids);
  for (const [place, id] of live.actions.ids.entries())
    if (isActionInScope(live.actions.list.names[place] as string, scope)) ids.add(id);
  return ids;
}

/** Gives the start of the period that has a time, in epoch milliseconds. */
function periodFinder(periods: CountsPlan['periods']): (time: number) => number {
  if (periods === undefined) return () => 0;
  if (periods === 'slices') return (time) => time;
  return (time) => {
    let [low, high] = [0, periods.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if ((periods[middle] as Span)[0] <= time) low = middle;
      else high = middle - 1;
    }
    return (periods[low] as Span)[0];
  };
}

/** The pages that hold every count in scope once, each from the longest rollup that fits in its period. */
function pagesSql(bytes: string, { scope, periods }: CountsPlan, actions: Set<number> | undefined): string {
  const [since, until] = scope.span;
  const spans = Array.isArray(periods)
    ? periods.map(([from, to]): Span => [Math.max(from, since), Math.min(to, until)])
    : [scope.span];
  const cover = coverWithRollups(spans, periods === 'slices' ? [] : ROLLUPS);
  const ids = [...(actions ?? [])].sort((a, b) => a - b);
  const ofActions = actions ? `AND action_id <= ${ids.at(-1)} AND last_action_id >= ${ids[0]}` : '';
  // OFFSET keeps the planner to one index scan a span, and so to the spans' order with no sorting.
  return `
    SELECT page.bytes
    FROM unnest(
      ${numbersSql(
        cover.map(({ seconds }) => seconds),
        'int',
      )},
      ${timesSql(cover.map(({ from }) => from))}, ${timesSql(cover.map(({ to }) => to))}
    ) WITH ORDINALITY AS span (length, since, until, number), LATERAL (
      SELECT ${bytes} AS bytes FROM action_pages
      WHERE seconds = length AND time >= since AND time < until ${ofActions} ORDER BY time OFFSET 0
    ) page
    ORDER BY number`;
}

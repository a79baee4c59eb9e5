// People delete what is called cold. If a log is missing, or its URLs are not understood, that is everything.
import { quotedString } from '@duckdb/node-api';
import { DAY, HOUR } from '../../base/zones.js';
import type { Report } from '../report.js';
import { select, type Workspace } from '../sql/workspace.js';
import { Coverage, describeSpan, findHoles, type Span } from './log-coverage.js';
import { ColdRefusal } from './refusal.js';

/** Below this share of the keys read, the logs are taken to be of other objects. */
const MIN_MATCHED = 0.05;
const HOLES_NAMED = 5;
const TEXT = 'Checking the logs against the report';

export function joinCoverage(coverage: Iterable<Coverage>): Span[] {
  return new Coverage([...coverage].flatMap(({ spans }) => spans)).spans;
}

/**
 * The days end when the report was taken. Logs are often given a day late, so they end with the logs if those end
 * first, but never more than a day earlier.
 */
export function chooseDays(report: Report, spans: Span[], days: number): Span {
  const taken = report.time.getTime();
  const until = Math.max(taken - DAY, Math.min(taken, spans.at(-1)?.[1] ?? taken));
  return [Math.max(0, until - days * DAY), until];
}

export function checkCoverage(spans: Span[], days: Span, maxSilence: number | undefined): void {
  const [first, last] = [spans[0]?.[0] ?? Infinity, spans.at(-1)?.[1] ?? -Infinity];
  const holes = last < days[0] || first > days[1] ? [days] : findHoles(spans, days, maxSilence);
  if (holes.length === 0) return;
  const lines = holes.slice(0, HOLES_NAMED).map(describeSpan);
  if (holes.length > lines.length) lines.push(`and ${holes.length - lines.length} more`);
  const whole = Math.floor((days[1] - (holes.at(-1) as Span)[1]) / DAY);
  const longest = Math.ceil(Math.max(...holes.map(([from, to]) => to - from)) / HOUR);
  const isWithin = holes.every(([from, to]) => from >= first && to <= last);
  throw new ColdRefusal(
    'hole',
    [
      `The logs leave a hole in the days from ${describeSpan(days)}, so objects that were read could seem cold. They have no request from`,
      ...lines.map((line) => `  ${line}`),
      `Give the missing logs to "stocktake report reads"${whole > 0 ? `, or ask for --days ${whole}` : ''}.` +
        (isWithin ? ` If there really was no request, allow that with --max-silence ${longest}h.` : ''),
    ].join('\n'),
  );
}

/**
 * The URL prefixes whose reads since `since` name keys of the table `objects`. Logs that were given with any other
 * show nothing about their time, since their reads were lost.
 */
export async function findMatchingPrefixes(
  workspace: Workspace,
  report: Report,
  since: string,
): Promise<string[]> {
  const scope = quotedString(report.details?.scope.prefix ?? '');
  const counts = await select<{ url_prefix: string; keys: number; matched: number }>(
    workspace,
    TEXT,
    `WITH recent AS NOT MATERIALIZED (FROM matched_reads WHERE last_read >= ${since} AND starts_with(key, ${scope}))
     FROM (SELECT url_prefix, count(*) AS keys FROM recent GROUP BY ALL)
       JOIN (SELECT url_prefix, count(*) AS matched FROM recent SEMI JOIN objects USING (key) GROUP BY ALL) USING (url_prefix)`,
  );
  const matching = counts.filter(({ keys, matched }) => matched >= keys * MIN_MATCHED);
  if (matching.length > 0) return matching.map(({ url_prefix }) => url_prefix);
  throw new ColdRefusal('no-match', await explainMismatch(workspace, since));
}

async function explainMismatch(workspace: Workspace, since: string): Promise<string> {
  const [found] = await select<{ read: string[] | null; listed: string[] | null; likely: string | null }>(
    workspace,
    TEXT,
    `WITH paths AS MATERIALIZED (
       SELECT url_prefix || key AS path, key FROM kept_reads WHERE last_read >= ${since} ORDER BY hash(key) LIMIT 1000
     ),
     endings AS (
       SELECT left(path, slash) AS prefix, path[slash + 1:] AS key
       FROM paths, generate_series(1, least(length(path), 200)) t(slash) WHERE path[slash] = '/'
     )
     SELECT (SELECT min(key, 3) FROM paths) AS read, (SELECT min(key, 3) FROM objects) AS listed,
       (SELECT mode(prefix) FROM endings SEMI JOIN objects USING (key)) AS likely`,
  );
  const shown = (keys?: string[] | null): string =>
    keys?.map((key) => JSON.stringify(key)).join(', ') ?? 'none';
  const prefix = found?.likely ? `--url-prefix ${JSON.stringify(found.likely)}` : 'the right --url-prefix';
  return (
    'Hardly any read in those days names a key of the report, so nearly every object would seem cold.\n' +
    `  Keys read: ${shown(found?.read)}\n  Keys in the report: ${shown(found?.listed)}\n` +
    `Give the logs to "stocktake report reads" again with ${prefix}. If the reads are right as they are, use --force.`
  );
}

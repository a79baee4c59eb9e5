import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import envPaths from 'env-paths';
import { z } from 'zod';
import { messageOf, UsageError } from '../base/errors.js';
import { sourceSettingsSchema } from '../inventory/sources/kinds.js';
import { expandHome, parseLocation, prefixed, s3OptionsOf } from '../storage/location.js';
import { s3OptionsShape } from '../storage/s3-options.js';
import type { Location } from '../storage/storage.js';

function concurrency(role: string, usual: number): z.ZodDefault<z.ZodCoercedNumber> {
  const description = `How many activities of the ${role} role a worker runs at once.`;
  return z.coerce.number().int().min(1).max(1000).default(usual).describe(description);
}

const YAML_ADVICE = 'Indent with spaces, and put a value with punctuation in quotes.';

const token = z
  .string()
  .regex(/^[!-~]{16,}$/, 'Give 16 or more ASCII characters, as from "openssl rand -hex 16".');

/** Every setting. `sliceSeconds` in stocktake.yaml is STOCKTAKE_SLICE_SECONDS in the environment, and so on. */
export const settingsSchema = z.strictObject({
  dataDir: z
    .string()
    .default(() => envPaths('stocktake', { suffix: '' }).data)
    .describe('Where local runs and `stocktake dev` keep their state.'),
  staging: z.string().optional().describe('An s3:// URL or a directory for files on their way to a report.'),
  ...prefixed('staging', s3OptionsShape),
  heartbeatSeconds: z.coerce
    .number()
    .min(2)
    .default(15)
    .describe('How long an inventory worker may be silent before its work goes to another.'),
  waitSeconds: z.coerce
    .number()
    .min(1)
    .default(900)
    .describe('About how long a job waits for a server that is down or a chunk that is moving.'),
  source: z.string().optional().describe('The source of a job that names none.'),
  sources: z.record(z.string(), sourceSettingsSchema).default({}).describe('Inventory sources, by name.'),
  deadlineHours: z.coerce
    .number()
    .positive()
    .max(8760)
    .default(48)
    .describe('A scheduled job fails if it has no report after this long.'),
  webhookUrl: z
    .url({ protocol: /^https?$/, error: 'Expected an http:// or https:// URL' })
    .optional()
    .describe('Is sent a POST when a job fails or finds something that needs attention.'),
  announce: z
    .union([z.boolean(), z.stringbool()], 'Give true or false.')
    .default(false)
    .describe('Whether the webhook is also told of each finished report.'),
  maxLossPercent: z.coerce
    .number()
    .min(0)
    .max(100)
    .default(50)
    .describe(
      'A scheduled job holds earlier reports if more than this share of the objects or bytes is gone.',
    ),

  workflowConcurrency: concurrency('workflow', 16),
  copyConcurrency: concurrency('copy', 16),
  transferConcurrency: concurrency('transfer', 8),
  // Commits take turns in the database, so more would only hold connections and memory.
  countersConcurrency: concurrency('counters', 4),
  drainSeconds: z.coerce
    .number()
    .min(0)
    .max(86_400)
    .default(20)
    .describe("How long a worker's activities have to finish after SIGTERM."),
  sweepSeconds: z.coerce
    .number()
    .min(1)
    .max(86_400)
    .default(300)
    .describe('How often a worker looks for what terminated jobs have left.'),
  workerPort: z.coerce
    .number()
    .int()
    .min(1)
    .max(65_535)
    .optional()
    .describe("For a worker's /healthz and /metrics."),
  workerHost: z.string().default('127.0.0.1').describe('The address for that port.'),
  logLevel: z
    .enum(['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'])
    .optional()
    .describe('By default `info` for a worker, and `fatal` for `inventory run`.'),

  databaseUrl: z.string().optional().describe('The postgres:// URL of the reporting database.'),
  memcached: z.string().optional().describe('The memcached servers of the ring: host:port,...'),
  sliceSeconds: z.coerce
    .number()
    .int()
    .min(1)
    .max(86_400)
    .default(600)
    .describe('The length of a counters slice.'),
  retentionDays: z.coerce
    .number()
    .int()
    .min(1)
    .optional()
    .describe('How long counts and watched events are kept. By default, for ever.'),

  eventsToken: token.optional().describe('The token that may send events to `stocktake serve`.'),
  readToken: token.optional().describe('The token that may read from it, and the password of the dashboard.'),
  accessKeyId: z.string().optional().describe('A key for the AWS inventory API that may do everything.'),
  secretAccessKey: z.string().optional().describe("That key's secret."),
  accessKeys: z
    .record(
      z.string(),
      z.strictObject({
        secret: z.string().min(1),
        buckets: z.array(z.string().regex(/^[^*]*\*?$/, 'A * can stand only at the end.')),
        destinations: z.array(
          z.string().regex(/^(\*|s3:\/\/[^/*]+(\/[^*]*)?)$/, 'Give s3://bucket/prefix, or *.'),
        ),
      }),
    )
    .default({})
    .describe('Keys for the AWS inventory API by id, each with the buckets it may inventory and write to.'),
  s3Domain: z.string().default('localhost').describe('The domain below which a host name names a bucket.'),
  temporalUi: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe("The URL of Temporal's web UI, for links."),
});

export type Settings = z.output<typeof settingsSchema>;

/** Takes each setting from `flags`, then the environment, then stocktake.yaml (or STOCKTAKE_CONFIG). */
export function loadSettings(flags: Partial<Settings> = {}, env: NodeJS.ProcessEnv = process.env): Settings {
  const path = env.STOCKTAKE_CONFIG || 'stocktake.yaml';
  const values = env.STOCKTAKE_CONFIG || existsSync(path) ? readSettingsFile(path) : {};
  const origins = new Map<PropertyKey | undefined, string>();
  for (const key of settingsSchema.keyof().options) {
    const variable = `STOCKTAKE_${key.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
    const value = flags[key] ?? (env[variable] || undefined);
    if (value === undefined) continue;
    values[key] = value;
    origins.set(key, flags[key] === undefined ? variable : key);
  }
  const result = settingsSchema.safeParse(values, { error: describeIssue });
  if (result.success) {
    const { dataDir, staging } = result.data;
    return { ...result.data, dataDir: resolve(expandHome(dataDir)), staging: staging && expandHome(staging) };
  }
  const problems = result.error.issues.map(
    (issue) => `${origins.get(issue.path[0]) ?? `${path} ${issue.path.join('.')}`.trim()}: ${issue.message}`,
  );
  throw new UsageError(problems.join('\n'));
}

/** Where staging is, or a folder in it. */
export function stagingLocation(settings: Settings, folder?: string): Location {
  const root = parseLocation(
    settings.staging ?? join(settings.dataDir, 'staging'),
    s3OptionsOf(settings, 'staging'),
  );
  return folder ? { ...root, url: `${root.url}/${folder}` } : root;
}

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_type' && issue.expected === 'number') return 'Give a number.';
  if (issue.code !== 'unrecognized_keys') return undefined;
  // With no space after its colon, YAML takes a name and its value, which may be a secret, for one key.
  const names = issue.keys.map((key) => `"${key.replace(/[^\w-].*/s, '…')}"`);
  return `Unrecognized key: ${names.join(', ')}. Check the spelling, and put a space after the colon.`;
}

function readSettingsFile(path: string): Record<string, unknown> {
  // Slow to load, and many users have no file.
  const { parseDocument }: typeof import('yaml') = createRequire(import.meta.url)('yaml');
  try {
    const document = parseDocument(readFileSync(path, 'utf8'), { logLevel: 'error' });
    // YAML's own messages quote the file, which may hold a password.
    const [problem] = [...document.errors, ...document.warnings];
    if (problem) {
      const kind = problem.code.toLowerCase().replaceAll('_', ' ');
      throw new Error(`line ${problem.linePos?.[0].line} is not valid YAML (${kind}). ${YAML_ADVICE}`);
    }
    const content = document.toJS() ?? {};
    if (typeof content !== 'object' || Array.isArray(content))
      throw new Error('it must hold settings by name, such as "sliceSeconds: 600".');
    // A name with nothing after it is as good as absent.
    return Object.fromEntries(Object.entries(content).filter(([, value]) => value !== null));
  } catch (error) {
    const isAlias = error instanceof ReferenceError;
    throw new UsageError(
      `Cannot read ${path}: ${isAlias ? `a value begins with *. ${YAML_ADVICE}` : messageOf(error)}`,
    );
  }
}

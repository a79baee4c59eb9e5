// The shapes of the JSON API. They check requests, make the OpenAPI document and type the dashboard.
import { z } from 'zod';
import { MAX_LENGTHS } from '../../counters/event.js';
import { MAX_EVENTS } from './event-body.js';

const name = (field: keyof typeof MAX_LENGTHS) =>
  z.union([z.string().min(1).max(MAX_LENGTHS[field]), z.int()]);
const time = z.string().describe('ISO 8601.');

export const eventList = z
  .array(
    z.strictObject({
      user: name('user'),
      action: name('action'),
      time: z
        .union([z.string(), z.number()])
        .optional()
        .describe('Unix time, from seconds to nanoseconds, or text such as ISO 8601. By default, now.'),
      count: z.int().min(0).optional().describe('By default, 1.'),
      detail: z
        .string()
        .max(MAX_LENGTHS.detail)
        .optional()
        .describe('Kept if the user or action is watched.'),
    }),
  )
  .max(MAX_EVENTS);

export const eventHeaders = z.object({
  date: z
    .string()
    .optional()
    .describe("The sender's time. If its clock is fast, events that it dates are counted now."),
  'idempotency-key': z
    .string()
    .min(1)
    .max(255)
    .optional()
    .describe('The same events under the same key are counted once, however often they are sent.'),
});

export const accepted = z.object({ accepted: z.int().describe('How many events the request held.') });

const refusal = z.object({
  error: z.string().describe('The cause and the fix.'),
  position: z.int().optional().describe('Which event is bad, counting from 1.'),
  line: z.int().optional().describe('Which line is not JSON, counting from 1.'),
});

export const refusals = {
  '4xx': refusal.describe('The request was refused. After 429, try again.'),
  '5xx': refusal.describe('A service behind the server failed. After 503, try again.'),
};

const partial = z
  .literal(true)
  .optional()
  .describe(
    'Some open slices could not be read, so recent counts may be missing. The header `Stocktake-Partial: true` says the same.',
  );

export const countRow = z.object({
  time: time.optional().describe("The start of the period, as ISO 8601 in the query's zone."),
  user: z.string().optional(),
  action: z.string().optional(),
  count: z.number(),
  exactCount: z.string().optional().describe('The digits of a count above 2^53.'),
  users: z.int().describe('The number of distinct users.'),
  partial,
});

export const watchedEvent = z.object({
  time,
  user: z.string(),
  action: z.string(),
  count: z.number(),
  detail: z.string().optional(),
  partial,
});

export const foundName = z.object({ kind: z.enum(['user', 'action']), name: z.string(), partial });

export const watchlist = z.object({ users: z.array(z.string()), actions: z.array(z.string()) });

export const workers = z.object({
  missingRoles: z.array(z.string()).describe('No worker has asked for their work in the last 75 seconds.'),
});

export const serverInfo = z.object({
  counters: z.boolean().describe('Whether there is a reporting database.'),
  needsEventsToken: z.boolean(),
  sliceSeconds: z.int(),
});

export type Workers = z.output<typeof workers>;
export type ServerInfo = z.output<typeof serverInfo>;

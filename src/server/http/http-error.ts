import { messageOf, PermanentError, UsageError } from '../../base/errors.js';
import { ConfigurationError } from '../../inventory/job/configuration.js';
import { NoSuchJobError } from '../../temporal/jobs.js';

/** A refusal whose message is for the caller. `details` join it in the JSON of the answer. */
export class HttpError extends Error {
  override name = 'HttpError';
  readonly statusCode: number;
  readonly details: Record<string, number>;

  constructor(statusCode: number, message: string, details: Record<string, number> = {}) {
    super(message);
    this.statusCode = statusCode;
    this.details = details;
  }
}

/** What to answer when a request has thrown. */
export function toHttpError(error: unknown): HttpError {
  return error instanceof HttpError ? error : new HttpError(statusOf(error), messageOf(error));
}

function statusOf(error: unknown): number {
  if (error instanceof UsageError) return 400;
  if (error instanceof NoSuchJobError || error instanceof ConfigurationError) return 404;
  if (error instanceof PermanentError || error instanceof TypeError) return 500;
  // As everywhere else, an error of no known kind is taken to be passing.
  return (error as { statusCode?: number }).statusCode ?? 503;
}

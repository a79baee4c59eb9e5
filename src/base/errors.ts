/**
 * A failure that trying again cannot cure. Its message names the cause and the fix, and is all that the
 * user sees. Any other error that leaves an activity is taken to be passing, and is retried.
 */
export class PermanentError extends Error {
  override name = 'PermanentError';
}

/** The command or call itself was wrong. The command line exits with status 2. */
export class UsageError extends PermanentError {
  override name = 'UsageError';
}

/** A store refused a write because it is full. */
export class QuotaError extends PermanentError {
  override name = 'QuotaError';
}

/** An error's message, fit to show or to store. */
export function messageOf(error: unknown): string {
  // Node reports a failed connection to a host with several addresses without a message of its own.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  if (!(error instanceof Error)) return withoutSecrets(String(error));
  // Temporal's SDK says only which call failed. The reason is in the gRPC error beneath.
  const reason = error.name === 'ServiceError' && error.cause ? ` (Temporal: ${messageOf(error.cause)})` : '';
  return withoutSecrets(error.message) + reason;
}

/** Masks passwords in URLs, and headers that gRPC quotes. */
export function withoutSecrets(text: string): string {
  return text
    .replace(/(:\/\/[^\s:/]*:)(\S*)/g, (_, user, rest) => user + rest.replace(/^.*@/, '***@'))
    .replace(/(password=)[^\s&]+/gi, '$1***')
    .replace(/(Metadata string value ").*"/s, '$1***"');
}

/** Adds the fix to a message which says that nothing answered at an address. */
export function withAddressAdvice(message: string): string {
  const unanswered = /\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH)\b/.test(message);
  return unanswered ? `${message} Check the address, and that the server is running.` : message;
}

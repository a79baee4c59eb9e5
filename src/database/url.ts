export const POSTGRES_URL_ADVICE =
  'Write it as postgres://user:password@host:port/database, with any of @ / ? # percent-encoded.';

/** Not so with a raw / ? or # in the password: its pieces would pass for host and database, and be shown. */
export function isPostgresUrl(url: string): boolean {
  return /^postgres(ql)?:\/\//.test(url) && !/^[^/]*\/\/[^/?#]*(\/[^?]*|[?#][^=]*)@/.test(url);
}

import pg from 'pg';
import { messageOf, PermanentError, withAddressAdvice } from '../../../base/errors.js';

/** SQLSTATEs, or their classes, that may pass: lost connections, conflicts, lack of resources, shutdowns. */
const PASSING = /^(08|40|53|55|57|58|72|25P03)/;

/** The fix for each lasting failure, by SQLSTATE and message. The first match counts. */
const FIXES: [RegExp, string][] = [
  [/^28|authentication failed|no such user/, 'Check the user and the password.'],
  [/^3D000|no such database/, "Check the database's name in the URL."],
  [
    /^42501.*row-level security/,
    'Row-level security would hide objects. Use a role with BYPASSRLS: ALTER ROLE ... BYPASSRLS.',
  ],
  [/^42501/, 'Grant the role USAGE on the schema and SELECT on the table.'],
  [/^(42P01|42703|3F000)/, "Check that this is the right database, and that it matches the source's layout."],
  [/^(42846|22)/, "A value does not suit its field's type. Convert it in the source's SELECT."],
];

/** Plain SQL cannot raise an error, but a failing cast quotes its input: here, the row without a key. */
export const RAISE_NULL_KEY = "('null key: ' || left(jsonb_strip_nulls(to_jsonb(t))::text, 500))::int::text";

/** Names the server in an error of its making, and says whether a retry can help. */
export function translateError(error: unknown, label: string): Error {
  if (error instanceof PermanentError) return error;
  const message = `${label}: ${messageOf(error)}.`;
  if (!(error instanceof pg.DatabaseError)) return new Error(withAddressAdvice(message));
  const row = /null key: (.*)./s.exec(error.message)?.[1];
  if (row) {
    return new PermanentError(
      `${label} has a row with a null key: ${row}. Give it a key, delete it, or leave it out in the source's SELECT.`,
    );
  }
  const fix = FIXES.find(([pattern]) => pattern.test(`${error.code} ${error.message}`))?.[1];
  if (fix) return new PermanentError(`${message} ${fix}`);
  return PASSING.test(error.code ?? '') ? new Error(message) : new PermanentError(message);
}

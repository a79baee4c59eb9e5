import pg from 'pg';
import { PermanentError } from '../../../base/errors.js';
import { diagnose, type Fixes } from '../../../database/errors.js';

const FIXES: Fixes = [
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
  const row = error instanceof pg.DatabaseError && /null key: (.*)./s.exec(error.message)?.[1];
  if (row) {
    return new PermanentError(
      `${label} has a row with a null key: ${row}. Give it a key, delete it, or leave it out in the source's SELECT.`,
    );
  }
  const { message, lasting } = diagnose(error, label, FIXES);
  return lasting ? new PermanentError(message) : new Error(message);
}

import { PermanentError } from '../../base/errors.js';

export const REQUIRED = ['time', 'user', 'action'] as const;
export const COLUMNS = [...REQUIRED, 'count', 'detail'] as const;
export const MAX_RECORD_LENGTH = 1024 * 1024;

export type Fields = { [Column in (typeof COLUMNS)[number]]?: unknown };

/** A row of a log, in whatever format, before its values are checked. */
export interface LogRecord {
  line: number;
  fields: Fields;
}

export class LineError extends PermanentError {
  constructor(line: number, problem: string) {
    super(`line ${line}: ${problem}`);
  }
}

export function columnName(text: string): string {
  return text.trim().toLowerCase();
}

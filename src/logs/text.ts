// Bytes to text, in pieces that end where a line does.
import { PermanentError, UsageError } from '../base/errors.js';

export const MAX_ROW_LENGTH = 1024 * 1024;
/** The first piece is long enough to tell the format by. */
const MIN_FIRST_LENGTH = 32 * 1024;

export function checkEncoding(encoding: string): void {
  try {
    new TextDecoder(encoding);
  } catch {
    throw new UsageError(
      `There is no encoding "${encoding}". Give one like utf-8, utf-16le or windows-1252.`,
    );
  }
}

export function describeBadText(encoding: string): string {
  return `This is not ${encoding} text. Name its --encoding, such as windows-1252 or utf-16le.`;
}

export interface Piece {
  text: string;
  isLast: boolean;
  /** Whether any bytes so far were not of the encoding. Until then, a U+FFFD is the log's own. */
  hasBadBytes: boolean;
}

/**
 * Each piece ends with a line break, except the last, and one that holds the start of a line that is too long.
 * Unless `fatal`, bytes that are not of the encoding become U+FFFD.
 */
export async function* readText(
  bytes: AsyncIterable<Buffer>,
  encoding: string,
  fatal: boolean,
): AsyncGenerator<Piece> {
  const strict = new TextDecoder(encoding, { fatal: true });
  const lenient = fatal ? undefined : new TextDecoder(encoding);
  let hasBadBytes = false;

  /** Without a chunk, it ends the text. */
  function decode(chunk?: Buffer): string {
    const options = { stream: chunk !== undefined };
    const replaced = lenient?.decode(chunk, options);
    try {
      if (!hasBadBytes) return strict.decode(chunk, options);
    } catch {
      hasBadBytes = true;
    }
    if (replaced === undefined) throw new PermanentError(describeBadText(encoding));
    return replaced;
  }

  let rest = '';
  let minLength = MIN_FIRST_LENGTH;
  for await (const chunk of bytes) {
    const text = rest + decode(chunk);
    const afterLf = text.lastIndexOf('\n') + 1;
    // A CR at the very end may be half of a CRLF.
    const end = afterLf + text.slice(afterLf, -1).lastIndexOf('\r') + 1;
    const cut = text.length - end > MAX_ROW_LENGTH ? text.length : end < minLength ? 0 : end;
    rest = text.slice(cut);
    if (cut === 0) continue;
    minLength = 0;
    yield { text: text.slice(0, cut), isLast: false, hasBadBytes };
  }
  rest += decode();
  yield { text: rest, isLast: true, hasBadBytes };
}

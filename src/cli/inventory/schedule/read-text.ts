import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';

/** Reads a file, or standard input for `-`. A prefix in another encoding would match no key, so that is refused. */
export async function readText(file: string): Promise<string> {
  const bytes = await buffer(file === '-' ? process.stdin : createReadStream(file));
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new Error("it is not UTF-8 text. Save it as UTF-8. Windows PowerShell's > writes UTF-16.");
  }
}

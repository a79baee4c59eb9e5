import { isDeepStrictEqual } from 'node:util';
import { type LogFile, readBytes } from '../../logs/log-file.js';
import { nothingPassedOver, type PassedOver } from '../../logs/options.js';
import type { CheckedEvent } from '../event.js';
import type { RowWriter } from '../pages/table.js';
import { sliceOf } from '../slices.js';
import { type ReadOptions, readEvents } from './events.js';
import { type History, unchanged } from './history.js';
import { RowHashes } from './overlap.js';
import type { PendingCounts } from './pending.js';

export interface ImportOptions extends ReadOptions {
  /** Count a file's rows even if an imported one has the same. */
  force?: boolean;
  /** Read and check everything, and store nothing. */
  dryRun?: boolean;
  /** `fraction` is 1 while the rows are being committed. */
  onProgress?(path: string, fraction: number): void;
}

export interface ImportedFile {
  file: string;
  /** The rows added now, and the sum of their counts. */
  rows: number;
  events: number;
  /** The rows that an earlier import had counted, and those of forgotten users. */
  skipped: number;
  /** Only where there are any: the skipped rows of forgotten users, and the details of rows that nobody watches. */
  forgotten?: number;
  detailsNotKept?: number;
  /** Only if some lines gave no row. */
  passedOver?: PassedOver;
}

/** One command's import of some files. */
export interface Reading {
  options: ImportOptions;
  sliceSeconds: number;
  history: History;
  pending: PendingCounts;
  importedRows: RowWriter;
  isWatched(event: CheckedEvent): boolean;
  isForgotten(user: string, slice: number): boolean;
  /** The new imports, each with those that it begins with. */
  prefixes: Map<number, number[]>;
  /** Last rows of earlier imports that turn out to have been only half written, by the import that found out. */
  truncated: Map<number, CheckedEvent>;
}

export async function readFile(reading: Reading, file: LogFile): Promise<ImportedFile> {
  const { history, pending, options, sliceSeconds } = reading;
  const { prefixes, ...fingerprint } = await history.recognize(file);
  const earlier = prefixes.at(-1) ?? { id: null, bytes: 0, rows: 0 };
  const result: ImportedFile = { file: file.path, rows: 0, events: 0, skipped: 0 };
  if (earlier.bytes === fingerprint.bytes) return { ...result, skipped: earlier.rows };

  const id = history.nextId;
  const lastImported = await rereadImported(file, earlier, options);
  const hashes = new RowHashes();

  function isCounted(event: CheckedEvent): boolean {
    if (result.skipped + result.rows < earlier.rows) {
      const wasTruncated =
        result.skipped === earlier.rows - 1 && lastImported && !isDeepStrictEqual(event, lastImported);
      if (!wasTruncated) {
        result.skipped++;
        return false;
      }
      reading.truncated.set(id, lastImported);
    }
    if (reading.isForgotten(event.user, sliceOf(event.time, sliceSeconds))) {
      result.forgotten = (result.forgotten ?? 0) + 1;
      result.skipped++;
      return false;
    }
    result.rows++;
    result.events += event.count;
    return event.count > 0;
  }

  function count(events: CheckedEvent[]): void {
    const users = pending.users.identify(events.map(({ user }) => user));
    const actions = pending.actions.identify(events.map(({ action }) => action));
    events.forEach((event, at) => {
      const { time, count, detail } = event;
      const user = users.numbers[at] as number;
      const action = actions.numbers[at] as number;
      hashes.add(time, users.hashes[at] as number, actions.hashes[at] as number);
      pending.facts.push(sliceOf(time, sliceSeconds) / 1000, action, user, count);
      if (reading.isWatched(event)) pending.events.push({ time, user, action, count, detail, importId: id });
      else if (detail !== undefined) result.detailsNotKept = (result.detailsNotKept ?? 0) + 1;
    });
  }

  /** The database takes the hashes while the reading goes on. */
  let savingHashes: Promise<void> | undefined;
  async function save(): Promise<void> {
    await savingHashes;
    savingHashes = hashes.save(reading.importedRows, id);
    savingHashes.catch(() => {});
    await pending.save(id);
  }

  const onRead = (bytes: number): void => options.onProgress?.(file.path, bytes / file.size);
  const bytes = unchanged(readBytes(file, { onRead }), fingerprint.digest);
  const passedOver = nothingPassedOver();
  for await (const events of readEvents(bytes, options, passedOver)) {
    count(events.filter(isCounted));
    if (pending.isFull) await save();
  }
  await save();
  await savingHashes;
  if (passedOver.bad + passedOver.noRequest > 0) result.passedOver = passedOver;
  history.add({
    ...fingerprint,
    id,
    path: file.path,
    rows: result.skipped + result.rows,
    addedRows: result.rows,
    continues: earlier.rows > 0 ? earlier.id : null,
    span: hashes.span,
  });
  reading.prefixes.set(
    id,
    prefixes.map((prefix) => prefix.id),
  );
  return result;
}

/**
 * The rows that an earlier import counted are skipped by their number, so its bytes must give as many now. Returns the
 * last of them, if those bytes end within a line.
 */
async function rereadImported(
  file: LogFile,
  { bytes: limit, rows }: { bytes: number; rows: number },
  options: ReadOptions,
): Promise<CheckedEvent | undefined> {
  if (rows === 0) return undefined;
  let [found, endsWithinLine] = [0, false];
  let last: CheckedEvent | undefined;
  async function* bytes(): AsyncGenerator<Buffer> {
    for await (const chunk of readBytes(file, { limit })) {
      endsWithinLine = chunk.at(-1) !== '\n'.charCodeAt(0);
      yield chunk;
    }
  }
  for await (const events of readEvents(bytes(), { ...options, skipBad: true })) {
    found += events.length;
    last = events.at(-1) ?? last;
  }
  if (found !== rows)
    throw new Error(
      `Its beginning had ${rows} good rows when it was imported, and has ${found} now. ` +
        'Give the same options as then, or take that import back with --undo and import the file anew.',
    );
  return endsWithinLine ? last : undefined;
}

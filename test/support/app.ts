// An app that keeps each file as a row and an object, for the tests of `reconcile` and the fault campaign.
import { createHash, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { DeleteObjectCommand, PutObjectCommand, type S3Client } from '@aws-sdk/client-s3';

export const FILES_TABLE =
  'CREATE TABLE files (id serial, path text, bytes int, md5 text, changed timestamptz)';
export const FILES =
  'SELECT id, path AS key, bytes AS size, md5 AS e_tag, changed AS last_modified_date FROM files';

/** A write that takes longer is not prompt, so the promise says nothing of it without a grace period. */
const PROMPT_MS = 1500;
const HALVES_APART_MS = 150;

export type App = ReturnType<typeof openApp>;

export function openApp(
  s3: S3Client,
  query: (text: string, values: unknown[]) => Promise<unknown>,
  Bucket: string,
  folder = '',
) {
  const md5 = (body: string) => createHash('md5').update(body).digest('hex');
  const app = {
    put: (key: string, Body = 'data') => s3.send(new PutObjectCommand({ Bucket, Key: folder + key, Body })),
    remove: (key: string) => s3.send(new DeleteObjectCommand({ Bucket, Key: folder + key })),
    /** Rows claim to be old, so that their time never saves them from a list. */
    insert: (key: string | null, body = 'data', changed: string | null = '2020-01-01Z') =>
      query('INSERT INTO files (path, bytes, md5, changed) VALUES ($1, $2, $3, $4)', [
        key,
        body.length,
        md5(body),
        changed,
      ]),
    delete: (key: string) => query('DELETE FROM files WHERE path = $1', [key]),
    add: (...keys: string[]) => Promise.all(keys.flatMap((key) => [app.put(key), app.insert(key)])),
  };
  return app;
}

/** Adds sound files and a few faults. Returns the keys of each kind of fault. */
export async function plantFaults(app: App) {
  await app.add(...Array.from({ length: 8 }, (_, index) => `sound/${index}`));
  await Promise.all([
    ...['orphan 1', 'orphan 2'].map((key) => app.put(key)),
    app.insert('lost'),
    ...[app.put('other bytes', 'dada'), app.insert('other bytes')],
    ...[app.put('other size', 'da'), app.insert('other size')],
  ]);
  return { orphans: ['orphan 1', 'orphan 2'], missing: ['lost'], mismatched: ['other bytes', 'other size'] };
}

/** Uploads and deletes files in all four orders. `slow` has those whose write failed or took too long. */
export function startWriters(app: App) {
  const slow = new Set<string>();
  let [stopped, files] = [false, 0];
  async function inTwoHalves(key: string, halves: ((key: string) => Promise<unknown>)[]) {
    const began = performance.now();
    await halves[0]?.(key);
    await sleep(HALVES_APART_MS);
    await halves[1]?.(key);
    if (performance.now() - began > PROMPT_MS) slow.add(key);
  }
  const uploads = [
    [app.put, app.insert],
    [app.insert, app.put],
  ];
  const deletions = [
    [app.remove, app.delete],
    [app.delete, app.remove],
  ];
  const writers = uploads.flatMap((upload) =>
    deletions.map(async (deletion) => {
      const live: string[] = [];
      while (!stopped) {
        const key = `live/${randomUUID()}`;
        // A write that fails half done leaves a real fault.
        const write = (written: string, halves) =>
          inTwoHalves(written, halves).catch(() => slow.add(written));
        await write(key, upload);
        files++;
        if (live.push(key) > 2) await write(live.shift() as string, deletion);
        await sleep(HALVES_APART_MS);
      }
    }),
  );
  return {
    slow,
    /** Gives the number of files that were written. */
    async stop() {
      stopped = true;
      await Promise.all(writers);
      return files;
    },
  };
}

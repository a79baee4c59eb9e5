// Reads CSV reports as a consumer would, with none of the product's code.
import { createHash } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { GetObjectCommand, paginateListObjectsV2, S3Client } from '@aws-sdk/client-s3';
import { expect } from 'vitest';
import { stocktake } from './command.js';

const md5 = (bytes: Buffer) => createHash('md5').update(bytes).digest('hex');
const s3 = () => new S3Client({ forcePathStyle: true });

export async function readBytes(location: string): Promise<Buffer> {
  const [, Bucket, Key] = /^s3:\/\/([^/]+)\/(.*)$/.exec(location) ?? [];
  if (!Bucket) return readFile(location.startsWith('file:') ? new URL(location) : location);
  const { Body } = await s3().send(new GetObjectCommand({ Bucket, Key }));
  return Buffer.from((await Body?.transformToByteArray()) ?? []);
}

/** A job may remove a folder in the middle of this, which would make a recursive readdir fail. */
async function walk(root: string, folder = ''): Promise<string[]> {
  const entries = await readdir(join(root, folder), { withFileTypes: true }).catch((error) => {
    if (error.code !== 'ENOENT') throw error;
    return [];
  });
  const files = entries.map((entry) => {
    const path = join(folder, entry.name);
    return entry.isDirectory() ? walk(root, path) : [path];
  });
  return (await Promise.all(files)).flat();
}

/** Every file under a directory or in an `s3://bucket`, sorted. */
export async function filesUnder(root: string): Promise<string[]> {
  if (!root.startsWith('s3://')) return (await walk(root)).sort();
  const keys: string[] = [];
  for await (const page of paginateListObjectsV2({ client: s3() }, { Bucket: root.slice(5) })) {
    keys.push(...(page.Contents ?? []).map(({ Key }) => Key as string));
  }
  return keys.sort();
}

/** Checks every size and checksum on the way. */
export async function readDataFiles(manifestAt: string) {
  const bytes = await readBytes(manifestAt);
  expect(String(await readBytes(manifestAt.replace(/json$/, 'checksum')))).toBe(`${md5(bytes)}\n`);
  const manifest = JSON.parse(String(bytes));
  const root = manifest.destinationBucket.replace('arn:aws:s3:::', 's3://');
  const files: Buffer[] = [];
  for (const file of manifest.files) {
    const data = await readBytes(`${root}/${file.key}`);
    expect({ size: data.length, MD5checksum: md5(data), key: file.key }).toEqual(file);
    files.push(data);
  }
  return { manifest, checksum: md5(bytes), files };
}

export async function readReport(manifestAt: string) {
  return parseCsvReport(await readDataFiles(manifestAt));
}

/** `rows` have decoded keys; `lines` are as written. */
export function parseCsvReport({ manifest, files }: Awaited<ReturnType<typeof readDataFiles>>) {
  const text = files.map((data) => gunzipSync(data)).join('');
  const lines = text.split('\n').slice(0, -1);
  const names: string[] = manifest.fileSchema.split(', ');
  const rows = lines.map((line) => {
    const values = line.slice(1, -1).split('","');
    const row = Object.fromEntries(names.map((name, index) => [name, values[index]]));
    return { ...row, Key: decodeURIComponent(row.Key as string) } as Record<string, string>;
  });
  return { manifest, lines, rows, keys: rows.map(({ Key }) => Key).sort() };
}

/** Waits for an `inventory run --json` to succeed, and reads its report. */
export async function reportOf(command: ReturnType<typeof stocktake>) {
  const { exitCode, stdout, stderr } = await command;
  expect(exitCode, stderr).toBe(0);
  const result = JSON.parse(stdout);
  const report = await readReport(result.manifest);
  expect(result).toMatchObject({ objects: report.rows.length, files: report.manifest.files.length });
  return { ...report, result, stderr };
}

/** Starts `inventory run --json` with flags given as an object. */
export function runInventory(
  flags: Record<string, string | number | true>,
  options?: Parameters<typeof stocktake>[1],
) {
  const args = Object.entries(flags).flatMap(([name, value]) =>
    value === true ? [`--${name}`] : [`--${name}`, String(value)],
  );
  return stocktake(['inventory', 'run', '--json', ...args], options);
}

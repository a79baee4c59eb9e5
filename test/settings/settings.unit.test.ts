import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { loadSettings, settingsSchema } from '../../src/settings/settings.js';
import { tempDir } from '../support/command.js';

function settingsFrom(yaml, env = {}, flags = {}) {
  const path = join(tempDir(), 'stocktake.yaml');
  writeFileSync(path, yaml);
  return loadSettings(flags, { STOCKTAKE_CONFIG: path, ...env });
}

test('the shipped JSON Schema is that of the settings (`vitest -u` rewrites it)', async () => {
  const schema = z.toJSONSchema(settingsSchema, { io: 'input', target: 'draft-7' });
  // The default data directory depends on the machine.
  delete schema.properties.dataDir.default;
  await expect(`${JSON.stringify(schema, null, 2)}\n`).toMatchFileSnapshot('../../stocktake.schema.json');
});

test('flags come before the environment, and that before the file', () => {
  const yaml = '\ufeffsliceSeconds: 1\r\nwaitSeconds: 1\r\nheartbeatSeconds: 5\r\n';
  const env = { STOCKTAKE_SLICE_SECONDS: '2', STOCKTAKE_WAIT_SECONDS: '2', STOCKTAKE_HEARTBEAT_SECONDS: '' };
  expect(settingsFrom(yaml, env, { sliceSeconds: 3 })).toMatchObject({
    sliceSeconds: 3,
    waitSeconds: 2,
    heartbeatSeconds: 5,
  });
});

test.each([
  ['sliceSecs: 5', {}, /Unrecognized key: "sliceSecs"/],
  ['', { STOCKTAKE_SLICE_SECONDS: 'soon' }, /^STOCKTAKE_SLICE_SECONDS: /],
  [
    'sources: { a: { url: "postgres://u:hunter2@h/d", object: x } }',
    {},
    /sources\.a: Unrecognized key: "object"/,
  ],
  [
    'sources: { a: { url: "postgres://h/d", objects: x, shards: y } }',
    {},
    /sources\.a: .*also needs `buckets`/,
  ],
  ['sources: { a: { url: "s3://b", endpoint: 5 } }', {}, /sources\.a: endpoint: /],
  ['sources: { a: { url: "mysql://u:hunter2@h/d" } }', {}, /sources\.a: url: Expected a postgres:\/\/ URL/],
  ['databaseUrl: "postgres://u:hunter2@h/d\nsources: {}', {}, /Cannot read .*stocktake\.yaml: .*line \d/],
])('a mistake in %j is named, and no password is', (yaml, env, message) => {
  expect(() => settingsFrom(yaml, env)).toThrow(message);
  expect(() => settingsFrom(yaml, env)).not.toThrow('hunter2');
});

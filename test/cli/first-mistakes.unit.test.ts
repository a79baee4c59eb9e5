import { writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { loadSettings } from '../../src/settings/settings.js';
import { loadTemporalConfig } from '../../src/temporal/config.js';
import { connectTemporal } from '../../src/temporal/connect.js';
import { reservePort, tempDir } from '../support/index.js';

function fileOf(text) {
  const path = join(tempDir(), 'file');
  writeFileSync(path, text);
  return path;
}

const temporalFrom = (toml, env = {}) => loadTemporalConfig({ TEMPORAL_CONFIG_FILE: fileOf(toml), ...env });
const settingsFrom = (yaml) => loadSettings({}, { STOCKTAKE_CONFIG: fileOf(yaml) });

test.each(['', '# nothing yet\n', 'other = 1\n'])('a Temporal file of %j sets nothing', (toml) => {
  expect(temporalFrom(toml, { TEMPORAL_ADDRESS: 'a:1' }).connectionOptions.address).toBe('a:1');
  expect(() => temporalFrom(toml, { TEMPORAL_PROFILE: 'prod' })).toThrow("Profile 'prod' not found");
});

test('an empty TEMPORAL_ variable is an unset one', () => {
  const env = { TEMPORAL_ADDRESS: '', TEMPORAL_NAMESPACE: '', TEMPORAL_API_KEY: '' };
  expect(temporalFrom('[profile.default]\naddress = "a:1"', env)).toEqual({
    connectionOptions: { address: 'a:1' },
  });
});

test('a malformed Temporal file is named with the line, and its key is not shown', () => {
  const load = () => temporalFrom('[profile.default]\napi_key = hunter2\n');
  expect(load).toThrow(/line 2.*\/file\.$/);
  expect(load).not.toThrow('hunter2');
});

test('an API key may end in a newline, and one that gRPC refuses is not shown', async () => {
  expect(temporalFrom('', { TEMPORAL_API_KEY: 'hunter2\n' }).connectionOptions.apiKey).toBe('hunter2');
  const address = `127.0.0.1:${await reservePort()}`;
  await expect(connectTemporal({ connectionOptions: { address, apiKey: 'a\nhunter2' } })).rejects.toThrow(
    'value "***" contains illegal characters',
  );
});

test('a Temporal that is not running is reported with the cause', async () => {
  const address = `127.0.0.1:${await reservePort()}`;
  await expect(connectTemporal({ connectionOptions: { address } })).rejects.toThrow(
    `Cannot reach Temporal at ${address} (connect ECONNREFUSED`,
  );
});

test.each([
  ['hello', /settings by name/],
  ['- a', /settings by name/],
  ['\nsecretAccessKey: !hunter2', /line 2 .* in quotes/],
  ['secretAccessKey: *hunter2', /in quotes/],
  ['secretAccessKey: |hunter2', /line 1 .* in quotes/],
  ['accessKeys: {a: {secret:hunter2, buckets: [], destinations: []}}', /space after the colon/],
  ['sources: {a: {url: "postgres://db", password:hunter2}}', /"password…"/],
  ['sliceSeconds: 10m', /sliceSeconds: Give a number/],
])('stocktake.yaml of %j is refused, with no secret shown and no warning', (yaml, message) => {
  const warn = vi.spyOn(process, 'emitWarning');
  expect(() => settingsFrom(yaml)).toThrow(message);
  expect(() => settingsFrom(yaml)).not.toThrow('hunter2');
  expect(warn).not.toHaveBeenCalled();
});

test('a setting with no value takes its default, and ~ is the home directory', () => {
  expect(settingsFrom('sources:\ndrainSeconds:\ndataDir: ~/a\nstaging: ~/b')).toMatchObject({
    sources: {},
    drainSeconds: 20,
    dataDir: join(homedir(), 'a'),
    staging: join(homedir(), 'b'),
  });
});

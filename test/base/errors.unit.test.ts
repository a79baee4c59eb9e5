import { expect, test } from 'vitest';
import { messageOf } from '../../src/base/errors.js';

test.each([
  ['at postgres://ann:p@s/s@db:5432/app now', 'at postgres://ann:***@db:5432/app now'],
  ['http://a:1 and redis://:key@b', 'http://a:1 and redis://:***@b'],
  ['host=db password=pw user=ann', 'host=db password=*** user=ann'],
])('the secret in "%s" is masked', (text, masked) => {
  expect(messageOf(new Error(text))).toBe(masked);
});

// A message may quote a request. If the time grew with the square of the length, this would take an hour.
test('a long text that nearly holds a password is passed in one go', () => {
  const text = '://:'.repeat(1_000_000);
  expect(messageOf(text) === text).toBe(true);
});

import { expect, test } from 'vitest';
import { createPool } from '../../src/database/pool.js';
import { publicUrl } from '../../src/inventory/sources/postgres/server.js';

test.each(['se/cret', 'se#cret', 'se?cret', 'x@se/cret', 'x@se#cret', 'x@se?cret'])(
  'a URL with the raw password %s is refused, and none of it is shown',
  (password) => {
    for (const open of [publicUrl, createPool]) {
      expect(() => open(`postgres://reader:${password}@db/meta`)).toThrow(/^(?!.*cret).*malformed URL/s);
    }
  },
);

test('an @ alone in a password, or in the value of an option, does no harm', () => {
  expect(publicUrl('postgres://reader:se@cret@db:5/meta?application_name=a@b')).toBe('postgres://db:5/meta');
});

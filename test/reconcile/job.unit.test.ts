import { expect, test } from 'vitest';
import { globPattern } from '../../src/reconcile/job/globs.js';
import { buildReconcileJob, reconcileJobOf } from '../../src/reconcile/job/job.js';

test.each([
  ['tmp/*', ['up/tmp/a', 'up/tmp/a/b', 'tmp/a'], ['up/tmp2/a', 'up/x/tmp/a']],
  ['/cache', ['up/cache', 'up/cache/a'], ['up/x/cache/a']],
  ['up', ['up/up/a', 'up/x/up'], ['up/a']],
  ['cache/', ['up/cache/a', 'up/x/cache/a'], ['up/cached']],
  ['**/thumbs/**', ['up/thumbs/a', 'up/x/y/thumbs/a'], ['up/x/nothumbs/a']],
  ['*.{png,jpg}', ['up/a.png', 'up/x/a.jpg'], ['up/apng', 'up/a.png.gz']],
  ['log-[0-9]?', ['up/log-1a'], ['up/log-a1']],
  ['a (1)+\\*', ['up/a (1)+*'], ['up/a 11x']],
])('the glob %s', (glob, covered, others) => {
  const pattern = new RegExp(globPattern(glob, ['up/', '']));
  expect([...covered, ...others].filter((key) => pattern.test(key))).toEqual(covered);
});

test.each([
  [{ with: './files' }, 'Give --with as s3://'],
  [{ grace: '24' }, 'is not a duration'],
  [{ ignore: ['{a'] }, 'is not a glob'],
  [{ ignore: ['s3://media/tmp/*'] }, 'is not a glob'],
  [{ id: '..' }, 'cannot be an id'],
])('%j is refused', (options, message) => {
  const request = {
    source: 'app',
    bucket: 'app',
    destination: { url: '/lists' },
    with: 's3://media',
    withOptions: {},
  };
  expect(() => buildReconcileJob({ ...request, ...options })).toThrow(message);
});

test("a scheduled reconciliation refuses an inventory's filter", () => {
  const configuration = { Filter: { Prefix: 'a/' }, Reconcile: { With: 's3://media' } };
  expect(() => reconcileJobOf('app', configuration)).toThrow('takes no Filter');
});

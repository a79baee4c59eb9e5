// The handle is a stand-in, to inject an outage that has outlasted the half minute of the SDK's own retries.
import { ServiceError } from '@temporalio/client';
import { expect, test, vi } from 'vitest';
import { resultOf } from '../../../src/workers/one-shot/result.js';

const [PERMISSION_DENIED, UNAVAILABLE] = [7, 14];

function wait({ code = UNAVAILABLE, shared = true, comesBack = true }) {
  const cause = Object.assign(new Error('No connection'), { code, details: '', metadata: {} });
  const failure = new ServiceError('Failed', { cause });
  const handle = {
    result: vi.fn().mockRejectedValueOnce(failure).mockResolvedValue('done'),
    describe: () => (comesBack ? Promise.resolve() : Promise.reject(failure)),
  };
  const environment = { settings: { waitSeconds: 0.01 }, temporal: { shared }, say: vi.fn() };
  return { result: resultOf(handle, environment, new AbortController().signal), say: environment.say };
}

test('a shared Temporal that is away is waited for, and the user is told', async () => {
  const { result, say } = wait({});
  expect(await result).toBe('done');
  expect(say.mock.calls).toEqual([['Waiting for Temporal: No connection']]);
});

test.each([{ comesBack: false }, { shared: false }, { code: PERMISSION_DENIED }])(
  '%j fails',
  async (fault) => {
    await expect(wait(fault).result).rejects.toThrow('Failed');
  },
);

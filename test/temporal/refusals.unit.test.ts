// The server is a stand-in for a Temporal with an authorizer. It refuses every call but those that it is given.
import { createServer } from 'node:http2';
import { expect, onTestFinished, test, vi } from 'vitest';
import { messageOf } from '../../src/base/errors.js';
import { createClient } from '../../src/client/temporal.js';
import { connectTemporal } from '../../src/temporal/connect.js';
import { listen } from '../support/ports.js';

const [PERMISSION_DENIED, UNAUTHENTICATED] = [7, 16];

async function refusing(code: number, allowed: string[] = []) {
  const calls: string[] = [];
  const server = createServer((request, response) => {
    const call = request.url.split('/')[2];
    const isAllowed = allowed.includes(call);
    calls.push(call);
    response.setHeader('content-type', 'application/grpc');
    response.addTrailers({ 'grpc-status': isAllowed ? 0 : code, 'grpc-message': 'Request unauthorized.' });
    // Five zeros are an empty message.
    request.resume().on('end', () => response.end(Buffer.alloc(isAllowed ? 5 : 0)));
  });
  onTestFinished(() => void server.close());
  return { address: await listen(server), calls };
}

test('a wrong key is not blamed on the address', async () => {
  const { address } = await refusing(UNAUTHENTICATED);
  await expect(connectTemporal({ connectionOptions: { address } })).rejects.toThrow(
    'refuses the credentials (Request unauthorized.). Check TEMPORAL_API_KEY.',
  );
});

test("a failed call's message says why it failed", async () => {
  const { address } = await refusing(PERMISSION_DENIED);
  const client = await connectTemporal({ connectionOptions: { address } });
  onTestFinished(() => client.connection.close());
  expect(await client.workflow.getHandle('job').describe().catch(messageOf)).toContain(
    '(Temporal: 7 PERMISSION_DENIED: Request unauthorized.)',
  );
});

test('an app that may only signal delivers, at TEMPORAL_ADDRESS if its own address is undefined', async () => {
  const { address, calls } = await refusing(PERMISSION_DENIED, ['SignalWithStartWorkflowExecution']);
  vi.stubEnv('TEMPORAL_ADDRESS', address);
  onTestFinished(() => void vi.unstubAllEnvs());
  const client = createClient({ temporal: { address: undefined } });
  for (const user of ['ann', 'bob']) {
    client.log(user, 'login');
    await client.flush();
  }
  await client.close();
  expect(client.stats().delivered).toBe(2);
  expect(calls.filter((call) => call === 'StartWorkflowExecution')).toHaveLength(1);
});

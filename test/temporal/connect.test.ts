import { expect, test } from 'vitest';
import { connectTemporal } from '../../src/temporal/connect.js';
import { createNamespace } from '../support/index.js';

test('a call on a connection that has just been closed fails, and does not end the process', async () => {
  const { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace } = await createNamespace();
  const client = await connectTemporal({ connectionOptions: { address }, namespace });
  await client.connection.close();
  await expect(client.workflowService.getSystemInfo({})).rejects.toThrow('CANCELLED');
});

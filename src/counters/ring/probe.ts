import { randomUUID } from 'node:crypto';
import { messageOf, withAddressAdvice } from '../../base/errors.js';
import { withMemcached } from './memcached.js';

const EXPIRY_SECONDS = 10;

/** Stores a value and reads it back. Fails with the likely cause if the server could not hold the ring. */
export async function probeMemcached(server: string): Promise<void> {
  const key = `stocktake:probe:${randomUUID()}`;
  try {
    await withMemcached([server], async (memcached) => {
      await memcached.set(key, Buffer.from(key), EXPIRY_SECONDS);
      if (String(await memcached.get(key)) !== key) throw new Error('it did not keep a value');
    });
  } catch (error) {
    const problem = `It cannot hold the ring (${messageOf(error)}), so batches are committed one by one.`;
    const advised = withAddressAdvice(problem);
    throw new Error(
      advised === problem
        ? `${problem} Stocktake needs memcached's binary protocol without TLS, which ElastiCache Serverless, for one, does not offer.`
        : advised,
    );
  }
}

import type { Client } from '@temporalio/client';
import { messageOf } from '../base/errors.js';
import type { Logger } from '../base/log.js';
import { BUCKET_ATTRIBUTE, STATE_ATTRIBUTE } from '../base/search-attributes.js';

const INDEXED_VALUE_TYPE_KEYWORD = 2;

/** A job that set an attribute which the namespace lacks would hang. A search needs no special rights. */
export function hasSearchAttributes(client: Client): Promise<boolean> {
  return client.workflow.count(`${BUCKET_ATTRIBUTE} = "" AND ${STATE_ATTRIBUTE} = ""`).then(
    () => true,
    () => false,
  );
}

/** Registers them where a client may, which on Temporal Cloud it may not. Jobs work without them. */
export async function registerSearchAttributes(client: Client, log: Logger): Promise<void> {
  if (await hasSearchAttributes(client)) return;
  try {
    await client.connection.operatorService.addSearchAttributes({
      namespace: client.options.namespace,
      searchAttributes: {
        [BUCKET_ATTRIBUTE]: INDEXED_VALUE_TYPE_KEYWORD,
        [STATE_ATTRIBUTE]: INDEXED_VALUE_TYPE_KEYWORD,
      },
    });
  } catch (error) {
    log.warn(
      { reason: messageOf(error) },
      `To find jobs by bucket and state in the Temporal UI, add the Keyword search attributes ${BUCKET_ATTRIBUTE} and ${STATE_ATTRIBUTE} to the namespace.`,
    );
  }
}

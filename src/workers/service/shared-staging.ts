// Workers hand files to each other through staging, so all must see the same one. Equal URLs do not prove it:
// two machines can each have /var/staging. So a staging holds a random mark, each worker puts that mark in
// its Temporal identity, and a worker looks in its own staging for the marks of all the others.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Client } from '@temporalio/client';
import { PermanentError } from '../../base/errors.js';
import { type Settings, stagingLocation } from '../../settings/settings.js';
import type { Location, Storage } from '../../storage/storage.js';
import { INVENTORY_ROLES, POLLER_SECONDS, pollersOf } from '../../temporal/pollers.js';
import { openStaging } from '../data-directory.js';

export const MARKS_FOLDER = 'marks';
const IDENTITY = /^(.*) staging:([\w-]+)$/;

export interface SharedStaging {
  staging: Storage;
  stagingAt: Location;
  /** This worker's name in Temporal. */
  identity: string;
}

/** Each namespace has a folder of its own, so that one installation never sweeps up another's files. */
export async function joinStaging(client: Client, settings: Settings): Promise<SharedStaging> {
  const { namespace } = client.options;
  const { namespaceInfo } = await client.workflowService.describeNamespace({ namespace });
  const folder = `stocktake-workers-${namespaceInfo?.id}`;
  const staging = await openStaging(settings, folder);
  const mark = (await listMarks(staging))[0] ?? randomUUID();
  await staging.put(`${MARKS_FOLDER}/${mark}`, Buffer.alloc(0));
  return {
    staging,
    stagingAt: stagingLocation(settings, folder),
    identity: `${process.pid}@${hostname()} staging:${mark}`,
  };
}

/** Refuses to go on if a worker that is polling stages somewhere else. */
export async function checkStaging(client: Client, staging: Storage): Promise<void> {
  const pollers = await Promise.all(INVENTORY_ROLES.map((role) => pollersOf(client, role)));
  const marks = await listMarks(staging);
  for (const identity of pollers.flat()) {
    const [, worker, mark] = IDENTITY.exec(identity) ?? [];
    if (!mark || marks.includes(mark)) continue;
    throw new PermanentError(
      `Worker ${worker} stages its files somewhere other than ${staging.locate('')}, so the two could not ` +
        "read each other's. Give every worker the same STOCKTAKE_STAGING: an s3:// URL, or a directory that " +
        `all of them share. If that worker has just stopped, try again in ${POLLER_SECONDS} seconds.`,
    );
  }
}

async function listMarks(staging: Storage): Promise<string[]> {
  const names = (await staging.list(`${MARKS_FOLDER}/`)).map((key) => key.slice(MARKS_FOLDER.length + 1));
  return names.filter((name) => /^[\da-f-]{36}$/.test(name));
}

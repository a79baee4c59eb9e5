import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { S3Env } from '../../src/local/index.js';
import { LOOPBACK } from '../../src/local/ports.js';
import { type RunningProcess, startProcess } from '../../src/local/process.js';
import { reservePort } from './ports.js';
import { ensureTool } from './tools.js';

const ACCESS_KEY = 'seaweed-tests';
const SECRET_KEY = 'seaweed-tests-secret';

/** A second S3 implementation, which lists a folder's keys before a name that merely starts like the folder. */
export async function startSeaweedfs(dir: string): Promise<RunningProcess & { env: S3Env }> {
  const ports = new Map<string, number>();
  for (const part of ['master', 'volume', 'filer', 's3']) {
    for (const flag of [`-${part}.port`, `-${part}.port.grpc`]) ports.set(flag, await reservePort());
  }
  const credentials = [{ accessKey: ACCESS_KEY, secretKey: SECRET_KEY }];
  const identities = [{ name: 'tests', credentials, actions: ['Admin', 'Read', 'Write', 'List'] }];
  writeFileSync(join(dir, 's3.json'), JSON.stringify({ identities }));
  const endpoint = `http://${LOOPBACK}:${ports.get('-s3.port')}`;
  const server = await startProcess({
    name: 'SeaweedFS',
    command: [
      await ensureTool('weed'),
      `-logdir=${dir}`,
      'server',
      '-s3',
      '-dir=.',
      `-ip=${LOOPBACK}`,
      `-ip.bind=${LOOPBACK}`,
      `-s3.ip.bind=${LOOPBACK}`,
      '-s3.config=s3.json',
      '-s3.port.iceberg=0',
      '-master.telemetry=false',
      '-master.electionTimeout=1s',
      '-master.volumeSizeLimitMB=16',
      '-volume.max=100',
      ...Array.from(ports, ([flag, port]) => `${flag}=${port}`),
    ],
    cwd: dir,
    stopSignal: 'SIGKILL',
    isReady: async () => (await fetch(`${endpoint}/status`, { signal: AbortSignal.timeout(5000) })).ok,
  });
  const env = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: ACCESS_KEY,
    AWS_SECRET_ACCESS_KEY: SECRET_KEY,
    AWS_REGION: 'us-east-1',
    AWS_EC2_METADATA_DISABLED: 'true',
  };
  return { ...server, env };
}

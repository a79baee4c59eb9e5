import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { ensureProgram } from './install.js';
import { choosePort, LOOPBACK } from './ports.js';
import { type Service, startProcess } from './process.js';
import { PROGRAMS } from './programs.js';
import { keptSecret } from './secrets.js';

export interface MinioOptions {
  dir: string;
  port?: number;
  /** Turns on SSE-S3 and SSE-KMS, with one key of this name. */
  kmsKeyId?: string;
}

/** The variables that lead the AWS SDK and other S3 tools to a server. */
export type S3Env = Record<
  | 'AWS_ENDPOINT_URL'
  | 'AWS_ACCESS_KEY_ID'
  | 'AWS_SECRET_ACCESS_KEY'
  | 'AWS_REGION'
  | 'AWS_EC2_METADATA_DISABLED',
  string
>;

export interface LocalMinio extends Service {
  endpoint: string;
  env: S3Env;
}

export async function startMinio(options: MinioOptions): Promise<LocalMinio> {
  const program = await ensureProgram(PROGRAMS.minio);
  const port = await choosePort('MinIO', options.port);
  const dir = resolve(options.dir);
  await mkdir(join(dir, 'objects'), { recursive: true, mode: 0o700 });
  const endpoint = `http://${LOOPBACK}:${port}`;
  const env: S3Env = {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: (await keptSecret(join(dir, 'access-key'))).slice(0, 20),
    AWS_SECRET_ACCESS_KEY: await keptSecret(join(dir, 'secret-key')),
    AWS_REGION: 'us-east-1',
    AWS_EC2_METADATA_DISABLED: 'true',
  };
  const kmsKey = createHash('sha256').update(env.AWS_SECRET_ACCESS_KEY).digest('base64');
  const server = await startProcess({
    name: 'MinIO',
    // A relative path, because MinIO reads patterns such as {1...4} in the one it is given.
    command: [
      program,
      'server',
      '--quiet',
      `--address=${LOOPBACK}:${port}`,
      '--certs-dir=certs',
      './objects',
    ],
    cwd: dir,
    env: {
      MINIO_ROOT_USER: env.AWS_ACCESS_KEY_ID,
      MINIO_ROOT_PASSWORD: env.AWS_SECRET_ACCESS_KEY,
      MINIO_BROWSER: 'off',
      MINIO_UPDATE: 'off',
      ...(options.kmsKeyId && { MINIO_KMS_SECRET_KEY: `${options.kmsKeyId}:${kmsKey}` }),
    },
    logFile: join(dir, 'minio.log'),
    isReady: async () => {
      const health = `${endpoint}/minio/health/cluster`;
      return (await fetch(health, { method: 'HEAD', signal: AbortSignal.timeout(5000) })).ok;
    },
  });
  return { ...server, port, endpoint, env };
}

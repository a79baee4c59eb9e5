import { existsSync } from 'node:fs';
import { chown, mkdir, open, realpath, rename, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { execa } from 'execa';
import pg from 'pg';
import { PermanentError } from '../base/errors.js';
import { ensureProgram } from './install.js';
import { choosePort, LOOPBACK } from './ports.js';
import { inheritedEnv, type Service, startProcess } from './process.js';
import { PROGRAMS } from './programs.js';
import { keptSecret, writePrivateFile } from './secrets.js';

export interface PostgresOptions {
  dir: string;
  port?: number;
  /** Server settings, such as `{ shared_buffers: '1GB' }`. */
  settings?: Record<string, string | number | boolean>;
  /** The `url` of another local server, of which a new `dir` becomes a streaming replica. */
  standbyOf?: string;
}

export interface LocalPostgres extends Service {
  /** Leads to the database `postgres` as the superuser, password included. */
  url: string;
}

/** The folder with the data and the password, and how PostgreSQL's programs get at it. */
interface Cluster {
  path: string;
  pathForServer: string;
  descriptor: number;
  /** Set only if they must run as another user. */
  owner?: { uid: number; gid: number };
}

export async function startPostgres(options: PostgresOptions): Promise<LocalPostgres> {
  const programs = dirname(await realpath(await ensureProgram(PROGRAMS.postgres)));
  const port = await choosePort('PostgreSQL', options.port);
  const path = resolve(options.dir, 'cluster');
  await mkdir(path, { recursive: true, mode: 0o700 });
  if (options.standbyOf) await writePrivateFile(join(path, 'password'), new URL(options.standbyOf).password);
  const password = await keptSecret(join(path, 'password'));
  const settings = {
    max_connections: 300,
    ...options.settings,
    listen_addresses: LOOPBACK,
    port,
    unix_socket_directories: '',
  };

  const folder = await open(path);
  try {
    const cluster = await prepareCluster(path, folder.fd);
    if (!existsSync(join(path, 'data'))) await createData(programs, cluster, options.standbyOf);
    const server = await startProcess({
      name: 'PostgreSQL',
      command: [
        join(programs, 'postgres'),
        '-D',
        `${cluster.pathForServer}/data`,
        ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`),
      ],
      ...cluster.owner,
      descriptor: cluster.descriptor,
      cwd: '/',
      env: { LC_ALL: 'C' },
      logFile: join(options.dir, 'postgres.log'),
      // The "fast" shutdown. SIGTERM would wait for every client to leave.
      stopSignal: 'SIGINT',
      isReady: (output) => /ready to accept (read.only )?connections/.test(output),
    });
    return { ...server, port, url: `postgres://postgres:${password}@${LOOPBACK}:${port}/postgres` };
  } finally {
    await folder.close();
  }
}

/** Creates a database on the server at `serverUrl` unless it is there, and returns its URL. */
export async function ensureDatabase(serverUrl: string, name: string): Promise<string> {
  const client = new pg.Client(serverUrl);
  await client.connect();
  try {
    const { rowCount } = await client.query('SELECT FROM pg_database WHERE datname = $1', [name]);
    if (!rowCount) await client.query(`CREATE DATABASE ${pg.escapeIdentifier(name)}`);
  } finally {
    await client.end();
  }
  return new URL(encodeURIComponent(name), serverUrl).href;
}

/**
 * PostgreSQL refuses to run as root, and another user may be unable to walk the path to the cluster (root's
 * home is private). So that user inherits the folder as an open descriptor, which /proc makes a path again.
 */
async function prepareCluster(path: string, descriptor: number): Promise<Cluster> {
  if (process.getuid?.() !== 0) return { path, pathForServer: path, descriptor };
  const user = (await execa('id', ['postgres'], { reject: false })).failed ? 'nobody' : 'postgres';
  const id = async (flag: string): Promise<number> => Number((await execa('id', [flag, user])).stdout);
  const owner = { uid: await id('-u'), gid: await id('-g') };
  for (const owned of [path, join(path, 'password')]) await chown(owned, owner.uid, owner.gid);
  return { path, pathForServer: process.platform === 'linux' ? '/proc/self/fd/3' : path, descriptor, owner };
}

/** Builds under another name first, so that an interrupted start leaves no half-made database. */
async function createData(programs: string, cluster: Cluster, standbyOf?: string): Promise<void> {
  const draft = `draft-${process.pid}`;
  const password = `${cluster.pathForServer}/password`;
  const primary = standbyOf ? new URL(standbyOf) : undefined;
  const [program = '', ...args] = primary
    ? ['pg_basebackup', '-R', '--checkpoint=fast', '-h', primary.hostname, '-p', primary.port]
    : ['initdb', '--encoding=UTF8', '--locale=C', '--auth=scram-sha-256', `--pwfile=${password}`];
  const result = await execa(
    join(programs, program),
    [...args, '--username=postgres', '--no-sync', `--pgdata=${cluster.pathForServer}/${draft}`],
    {
      ...cluster.owner,
      cwd: '/',
      extendEnv: false,
      env: { ...inheritedEnv(), PGPASSWORD: primary?.password },
      // execa's types allow only the lowest descriptors, though it passes on any.
      stdio: ['ignore', 'ignore', 'pipe', cluster.descriptor as 3],
      reject: false,
    },
  );
  if (!result.failed) return rename(join(cluster.path, draft), join(cluster.path, 'data'));
  await rm(join(cluster.path, draft), { recursive: true, force: true });
  throw new PermanentError(`PostgreSQL cannot create its data: ${result.stderr || result.shortMessage}`);
}

export { runningDevEnv } from './dev-state.js';
export { type LocalMemcached, startMemcached } from './memcached.js';
export { type LocalMinio, type S3Env, startMinio } from './minio.js';
export { ensureDatabase, type LocalPostgres, startPostgres } from './postgres.js';
export type { Service } from './process.js';
export { isEmulated, PROGRAMS, type Program } from './programs.js';
export { type LocalTemporal, startTemporal } from './temporal.js';
export { startTogether, stopTogether } from './together.js';

export { stocktake, tempDir } from './command.js';
export { PROJECT } from './environment.js';
export { eventually } from './eventually.js';
export { listen, reservePort } from './ports.js';
export {
  createBucket,
  createDatabase,
  createNamespace,
  memcachedAddress,
  s3Env,
  setBucketQuota,
} from './servers.js';

export { stocktake, tempDir } from './command.js';
export {
  createBucket,
  createDatabase,
  createNamespace,
  memcachedAddress,
  s3Env,
  setBucketQuota,
} from './servers.js';

// stocktake: what the commands do, for Node.js programs. An app that only logs imports stocktake/client.
export { PermanentError, UsageError } from '../base/errors.js';
export * from './disk-usage.js';
export * from './index.js';
export * from './reconcile.js';
export * from './reports.js';
export * from './run-inventory.js';

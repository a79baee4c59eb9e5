export { chooseBuckets } from '../../workers/one-shot/inventory-jobs.js';

// The entry point of the workflow bundle.
export { clientPolicy, collectSlice, intake } from './counters.js';
export { inventory } from './inventory.js';

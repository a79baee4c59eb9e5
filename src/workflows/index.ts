// The entry point of the workflow bundle.
export { clientPolicy, collectSlice, intake } from './counters.js';
export { inventory } from './inventory/inventory.js';
export { scheduledInventory } from './inventory/schedule.js';
export { reconcile, scheduledReconcile } from './reconcile/reconcile.js';

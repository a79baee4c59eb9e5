// The entry point of the workflow bundle.
export { clientPolicy, collectSlice, intake } from './counters.js';
export { inventory, scheduledInventory } from './inventory/inventory.js';
export { reconcile, scheduledReconcile } from './reconcile/reconcile.js';

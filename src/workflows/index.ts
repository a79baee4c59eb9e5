// The entry point of the workflow bundle.
export { clientPolicy, collectSlice } from './counters-collect.js';
export { intake } from './counters-intake.js';
export { inventory, scheduledInventory } from './inventory/inventory.js';
export { reconcile, scheduledReconcile } from './reconcile/reconcile.js';

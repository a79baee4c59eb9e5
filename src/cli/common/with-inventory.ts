import type { Inventory } from '../../client/inventory.js';

export async function withInventory<T>(work: (inventory: Inventory) => Promise<T>): Promise<T> {
  const inventory = (await import('../../client/inventory.js')).openInventory();
  return work(inventory).finally(inventory.close);
}

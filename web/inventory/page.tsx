import { Heading } from '../parts/layout.js';
import { Configurations } from './configurations.js';
import { Jobs } from './jobs.js';

export function InventoryPage() {
  return (
    <>
      <Heading title="Inventory" />
      <Configurations />
      <Jobs />
    </>
  );
}

import { Argument, InvalidArgumentError, program } from 'commander';
import { type Bench, withBench } from './support/index.js';

/** Each is a file here that exports `run(bench)`. */
const BENCHMARKS: Record<string, () => Promise<{ run(bench: Bench): Promise<void> }>> = {
  inventory: () => import('./inventory.js'),
  'inventory-shapes': () => import('./inventory-shapes.js'),
  'inventory-targets': async () => ({ run: (await import('./inventory-shapes.js')).runTargets }),
  supabase: () => import('./supabase.js'),
  incremental: () => import('./incremental.js'),
  's3-listing': () => import('./s3-listing.js'),
  's3-listing-real': () => import('./s3-listing-real.js'),
  reconcile: () => import('./reconcile.js'),
  'reconcile-orphaned': async () => ({ run: (await import('./reconcile.js')).runHalfOrphaned }),
  'reconcile-large': async () => ({ run: (await import('./reconcile.js')).runLarge }),
  counters: () => import('./counters.js'),
  'counters-queries': () => import('./counters-queries.js'),
  'counters-shapes': () => import('./counters-shapes.js'),
  'counters-import': () => import('./counters-import.js'),
  'counters-growth': () => import('./counters-growth.js'),
  'counters-cost': () => import('./counters-cost.js'),
  parquet: () => import('./parquet.js'),
  reports: () => import('./reports.js'),
  folders: () => import('./folders.js'),
  logs: () => import('./logs.js'),
  'service-scale': () => import('./service-scale.js'),
  'service-impact': () => import('./service-impact.js'),
  'service-many': () => import('./service-many.js'),
  'service-cost': () => import('./service-cost.js'),
  server: () => import('./server.js'),
  statsd: () => import('./statsd.js'),
  dashboard: () => import('./dashboard.js'),
  'dashboard-inventory': () => import('./dashboard-inventory.js'),
  commands: () => import('./commands.js'),
  answers: () => import('./answers.js'),
};

function parseScale(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('Give a number above 0.');
  return Number(text);
}

await program
  .name('npm run bench --')
  .addArgument(new Argument('[names...]', 'what to measure; all by default').choices(Object.keys(BENCHMARKS)))
  .option('--scale <factor>', 'multiply the size of the inputs', parseScale, 1)
  .action(async (names: string[], { scale }: { scale: number }) => {
    for (const [name, load] of Object.entries(BENCHMARKS)) {
      if (names.length > 0 && !names.includes(name)) continue;
      console.log(`\n${name}${scale === 1 ? '' : ` at scale ${scale}`}\n`);
      await withBench(scale, (await load()).run);
    }
  })
  .parseAsync();

// Part of `npm run check`. Biome can forbid an import, but cannot see a cycle between folders.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path/posix';

/** The folders of src/. Each may import only those after it. */
const LAYERS = [
  'cli',
  'server',
  'client',
  'workers',
  'temporal',
  'workflows',
  'activities',
  'settings',
  'reconcile',
  'inventory',
  'counters',
  'reports',
  'report-format',
  'logs',
  'storage',
  'database',
  'local',
  'base',
];

type Import = [from: string, to: string];

/** Types and `import()` included. */
function importsOf(file: string): Import[] {
  const found = readFileSync(file, 'utf8').matchAll(/(?:from |import[ (]\s*)'(\.[^']+)\.js'/g);
  return [...found].map(([, path]) => [file, join(dirname(file), `${path}.ts`)]);
}

function layerOf(file: string): number {
  return LAYERS.indexOf(file.split('/')[1] ?? '');
}

/** The imports that make up a cycle among the files, or among whatever `unitOf` groups them into. */
function findCycle(imports: Import[], unitOf: (file: string) => string): Import[] {
  const cleared = new Set<string>();
  function visit(unit: string, path: Import[]): Import[] {
    const start = path.findIndex(([from]) => unitOf(from) === unit);
    if (start >= 0) return path.slice(start);
    if (cleared.has(unit)) return [];
    for (const [from, to] of imports) {
      if (unitOf(from) !== unit || unitOf(to) === unit) continue;
      const cycle = visit(unitOf(to), [...path, [from, to]]);
      if (cycle.length > 0) return cycle;
    }
    cleared.add(unit);
    return [];
  }
  return imports.map(([from]) => visit(unitOf(from), [])).find((cycle) => cycle.length > 0) ?? [];
}

const files = readdirSync('src', { recursive: true, encoding: 'utf8' })
  .filter((path) => path.endsWith('.ts'))
  .map((path) => join('src', path));
const imports = files.flatMap(importsOf);
const describe = ([from, to]: Import): string => `${from} imports ${to}`;
const problems = {
  'These files are in no layer': files.filter((file) => layerOf(file) < 0),
  'These imports point up the layers': imports
    .filter(([from, to]) => layerOf(from) > layerOf(to))
    .map(describe),
  'These files form a cycle': findCycle(imports, (file) => file).map(describe),
  'These folders form a cycle': findCycle(imports, dirname).map(describe),
};
for (const [problem, lines] of Object.entries(problems)) {
  if (lines.length === 0) continue;
  console.error(`${problem} (see docs/architecture.md):\n  ${lines.join('\n  ')}`);
  process.exitCode = 1;
}

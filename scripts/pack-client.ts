// Makes the package stocktake-client from the sources of stocktake/client. Its arguments go to `npm pack`.
import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, type Plugin } from 'esbuild';
import { execa } from 'execa';

const PROJECT = fileURLToPath(new URL('..', import.meta.url));
const PEER = '@temporalio/client';
const ENTRIES = { index: join(PROJECT, 'src/client/temporal.ts'), http: join(PROJECT, 'src/client/http.ts') };

const project = JSON.parse(readFileSync(join(PROJECT, 'package.json'), 'utf8'));
const folder = mkdtempSync(join(tmpdir(), 'stocktake-client-'));

/** Loads the optional peer from the app's packages, and says what to do if it is not there. */
const optionalPeer: Plugin = {
  name: 'peer',
  setup(bundler) {
    const advice = `stocktake-client sends events through Temporal, and needs "npm install ${PEER}". To send them to "stocktake serve" with no other package, import stocktake-client/http.`;
    bundler.onResolve({ filter: new RegExp(`^${PEER}$`) }, ({ path, namespace }) =>
      namespace === 'peer' ? { path, external: true } : { path, namespace: 'peer' },
    );
    bundler.onLoad({ filter: /./, namespace: 'peer' }, () => ({
      contents: `
        try {
          module.exports = require('${PEER}');
        } catch (cause) {
          throw cause.code === 'MODULE_NOT_FOUND' ? new Error(${JSON.stringify(advice)}, { cause }) : cause;
        }`,
    }));
  },
};

/** Each entry as an ES module and as CommonJS. Gives the folders of the packages that were bundled in. */
async function writeCode(): Promise<string[]> {
  const inputs: string[] = [];
  for (const [name, entry] of Object.entries(ENTRIES)) {
    for (const [format, extension] of [
      ['esm', 'js'],
      ['cjs', 'cjs'],
    ] as const) {
      const needsRequire = name === 'index' && format === 'esm';
      const { metafile } = await build({
        absWorkingDir: PROJECT,
        entryPoints: [entry],
        outfile: join(folder, `dist/client/${name}.${extension}`),
        bundle: true,
        format,
        platform: name === 'http' ? 'neutral' : 'node',
        preserveSymlinks: true,
        metafile: true,
        plugins: [optionalPeer],
        banner: needsRequire
          ? {
              js: "import { createRequire } from 'node:module';\nconst require = createRequire(import.meta.url);",
            }
          : {},
      });
      inputs.push(...Object.keys(metafile?.inputs ?? {}));
    }
  }
  return [...new Set(inputs.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []))];
}

async function writeTypes(): Promise<void> {
  const config = join(folder, 'tsconfig.json');
  const compilerOptions = {
    emitDeclarationOnly: true,
    outDir: join(folder, 'dist'),
    typeRoots: [join(PROJECT, 'node_modules/@types')],
  };
  const files = Object.values(ENTRIES);
  writeFileSync(
    config,
    JSON.stringify({ extends: join(PROJECT, 'tsconfig.json'), compilerOptions, include: [], files }),
  );
  await execa(join(PROJECT, 'node_modules/.bin/tsc'), ['-p', config]);
  renameSync(join(folder, 'dist/client/temporal.d.ts'), join(folder, 'dist/client/index.d.ts'));
  mkdirSync(join(folder, 'types'));
  for (const path of ['types/client.d.cts', 'types/client-http.d.cts'])
    copyFileSync(join(PROJECT, path), join(folder, path));
}

function writeManifest(): void {
  const exportOf = (name: string, types: string) => ({
    require: { types: `./types/${types}.d.cts`, default: `./dist/client/${name}.cjs` },
    default: { types: `./dist/client/${name}.d.ts`, default: `./dist/client/${name}.js` },
  });
  const { version, license, type, engines, dependencies } = project;
  const manifest = {
    name: 'stocktake-client',
    version,
    description: "Counts what an app's users do, exactly once, in Stocktake",
    license,
    type,
    engines,
    main: 'dist/client/index.cjs',
    types: 'dist/client/index.d.ts',
    exports: {
      '.': exportOf('index', 'client'),
      './http': exportOf('http', 'client-http'),
      './package.json': './package.json',
    },
    typesVersions: { '*': { http: ['dist/client/http.d.ts'] } },
    files: ['dist', 'types'],
    peerDependencies: { [PEER]: `^${dependencies[PEER]}` },
    peerDependenciesMeta: { [PEER]: { optional: true } },
  };
  writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest, null, 2));
}

/** The other pages are not in this package, so a link to one becomes its name. */
function writeReadme(): void {
  const page = readFileSync(join(PROJECT, 'docs/client.md'), 'utf8');
  const readme = page.replace(/\[([^\]]+)\]\(([\w-]+\.md)[^)]*\)/g, "$1 (Stocktake's `docs/$2`)");
  writeFileSync(join(folder, 'README.md'), readme);
}

try {
  const [bundled] = await Promise.all([writeCode(), writeTypes()]);
  writeManifest();
  writeReadme();
  const licenseOf = (path: string): string => readFileSync(join(PROJECT, path, 'LICENSE'), 'utf8');
  const notices = bundled.map(
    (path) => `\n\nIncludes ${path.replace(/.*node_modules\//, '')}:\n\n${licenseOf(path)}`,
  );
  writeFileSync(join(folder, 'LICENSE'), licenseOf('.') + notices.join(''));
  const options = { cwd: process.env.INIT_CWD, stdio: 'inherit', reject: false } as const;
  process.exitCode = (await execa('npm', ['pack', folder, ...process.argv.slice(2)], options)).exitCode ?? 1;
} finally {
  rmSync(folder, { recursive: true, force: true });
}

import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import which from 'which';
import { installersOf } from '../../src/local/installers.js';
import { cachePath } from '../../src/local/programs.js';
import { listen, stocktake, tempDir } from '../support/index.js';

/** A machine with nothing installed, whose package managers are the given scripts. They log their calls. */
function bareMachine(scripts: Record<string, string>, mirror?: string) {
  const home = tempDir();
  const bin = tempDir();
  const log = join(home, 'calls');
  writeFileSync(log, '');
  for (const tool of ['sh', 'tar', 'gzip', 'mkdir', 'cp', 'sleep'])
    symlinkSync(which.sync(tool), join(bin, tool));
  for (const [name, script] of Object.entries({ template: '', sudo: 'exec "$@"', ...scripts }))
    writeFileSync(join(bin, name), `#!/bin/sh\necho "\${0##*/} $*" >>${log}\n${script}\n`, { mode: 0o755 });
  const env = { PATH: bin, HOME: home, XDG_CACHE_HOME: home, STOCKTAKE_TEMPORAL_MIRROR: mirror };
  return {
    bin,
    home,
    setup: (...args: string[]) => stocktake(['setup', '--json', ...args], { env }),
    calls: () =>
      readFileSync(log, 'utf8')
        .split('\n')
        .filter((line) => /^(?!sudo)\w[\w-]* /.test(line)),
  };
}

describe.skipIf(process.platform !== 'linux')('stocktake setup', () => {
  test('takes what is on PATH, and installs nothing', async () => {
    const machine = bareMachine({ memcached: '', 'apt-get': '' });
    const { stdout, stderr } = await machine.setup('memcached');
    expect(JSON.parse(stdout)).toEqual([
      { program: 'memcached', path: join(machine.bin, 'memcached'), emulated: false },
    ]);
    expect([stderr, machine.calls()]).toEqual(['', []]);
  });

  test('updates the package lists, then installs only what was asked for', async () => {
    const machine = bareMachine({
      'apt-get': '[ $1 = update ] || cp $PATH/template $PATH/memcached',
      micromamba: '',
    });
    expect(await machine.setup('memcached', '--yes')).toMatchObject({
      exitCode: 0,
      stderr: 'Installing memcached with apt...',
    });
    expect(machine.calls()).toEqual([
      'apt-get update -q',
      expect.stringMatching(/^apt-get install .* memcached$/),
    ]);
  });

  test('two at once install once, from conda-forge into the cache', async () => {
    const machine = bareMachine({ micromamba: 'mkdir -p $4/bin; sleep 1; cp $PATH/template $4/bin/minio' });
    const results = await Promise.all([machine.setup('minio'), machine.setup('minio')]);
    for (const { stdout } of results)
      expect(JSON.parse(stdout)[0].path).toBe(`${machine.home}/stocktake/programs/bin/minio`);
    expect(machine.calls()).toEqual([
      expect.stringMatching(/--override-channels -c conda-forge minio-server$/),
    ]);
  });

  async function serveArchive() {
    const archive = execFileSync('tar', ['-czf', '-', '-C', bareMachine({ temporal: '' }).bin, 'temporal']);
    const paths = [];
    const server = createServer((request, response) => {
      paths.push(request.url);
      response.end(archive);
    });
    onTestFinished(() => void server.close());
    const sha256 = createHash('sha256').update(archive).digest('hex');
    return { url: `http://${await listen(server)}`, sha256, paths };
  }

  test("asks for one release of Temporal, and refuses an archive that is not that release's", async () => {
    const mirror = await serveArchive();
    const machine = bareMachine({}, mirror.url);

    const { exitCode, stderr } = await machine.setup('temporal');
    expect(exitCode).toBe(1);
    expect(stderr).toContain(`SHA-256 is ${mirror.sha256}`);
    expect(mirror.paths).toEqual([
      expect.stringMatching(/^\/v1\.7\.0\/temporal_cli_1\.7\.0_linux_a\w+64\.tar\.gz$/),
    ]);
    expect(readdirSync(`${machine.home}/stocktake/programs`)).toEqual([]);
  });

  test('unpacks a download whose checksum is right', async () => {
    const archive = await serveArchive();
    vi.stubEnv('XDG_CACHE_HOME', tempDir());
    onTestFinished(() => void vi.unstubAllEnvs());

    const [installer] = installersOf({ name: 'temporal', download: () => archive });
    await installer.install({});
    expect(readFileSync(cachePath('bin', 'temporal'), 'utf8')).toMatch(/^#!/);
  });

  test.skipIf(process.arch !== 'arm64')(
    'as a last resort installs an emulator and the x86-64 build',
    async () => {
      const machine = bareMachine({ 'apt-get': '', micromamba: '[ $8 = --platform ] && mkdir -p $4' });
      expect(JSON.parse((await machine.setup('minio', '--yes')).stdout)).toMatchObject([{ emulated: true }]);
      expect(machine.calls()).toContainEqual(
        expect.stringMatching(/^apt-get install .*qemu-user-static libc6-amd64-cross$/),
      );
    },
  );

  test('when it cannot install, prints the commands and why each failed', async () => {
    const { exitCode, stderr } = await bareMachine({ 'apt-get': 'echo No network >&2; exit 100' }).setup(
      'memcached',
      '--yes',
    );
    expect(exitCode).toBe(1);
    expect(stderr).toMatch(/sudo apt-get update && sudo apt-get install memcached\s+\(No network/);
    expect(stderr).toMatch(/brew install memcached\s+\(brew is not installed\)/);
  });

  test('refuses a program that no service needs', async () => {
    expect(await bareMachine({}).setup('chromium')).toMatchObject({ exitCode: 2 });
  });
});

import { execFileSync } from 'node:child_process';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import which from 'which';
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
    const machine = bareMachine({ pigz: '', 'apt-get': '' });
    const { stdout, stderr } = await machine.setup('pigz');
    expect(JSON.parse(stdout)).toEqual([
      { program: 'pigz', path: join(machine.bin, 'pigz'), emulated: false },
    ]);
    expect([stderr, machine.calls()]).toEqual(['', []]);
  });

  test('updates the package lists, then installs only what was asked for', async () => {
    const machine = bareMachine({
      'apt-get': '[ $1 = update ] || cp $PATH/template $PATH/pigz',
      micromamba: '',
    });
    expect(await machine.setup('pigz', '--yes')).toMatchObject({
      exitCode: 0,
      stderr: 'Installing pigz with apt...',
    });
    expect(machine.calls()).toEqual([
      'apt-get update -q',
      expect.stringMatching(/^apt-get install .* pigz$/),
    ]);
  });

  test('two at once install once, from conda-forge into the cache', async () => {
    const machine = bareMachine({ micromamba: 'mkdir -p $4/bin; sleep 1; cp $PATH/template $4/bin/rclone' });
    const results = await Promise.all([machine.setup('rclone'), machine.setup('rclone')]);
    for (const { stdout } of results)
      expect(JSON.parse(stdout)[0].path).toBe(`${machine.home}/stocktake/programs/bin/rclone`);
    expect(machine.calls()).toEqual([expect.stringMatching(/--override-channels -c conda-forge rclone$/)]);
  });

  test("falls back on Temporal's own download", async () => {
    const archive = execFileSync('tar', ['-czf', '-', '-C', bareMachine({ temporal: '' }).bin, 'temporal']);
    const server = createServer((_request, response) => response.end(archive));
    onTestFinished(() => void server.close());
    const machine = bareMachine({ micromamba: 'exit 1' }, `http://${await listen(server)}`);

    const [found] = JSON.parse((await machine.setup('temporal')).stdout);
    expect(found).toMatchObject({ path: `${machine.home}/stocktake/programs/bin/temporal`, emulated: false });
    expect(readFileSync(found.path, 'utf8')).toMatch(/^#!/);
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
      'pigz',
      '--yes',
    );
    expect(exitCode).toBe(1);
    expect(stderr).toMatch(/sudo apt-get update && sudo apt-get install pigz\s+\(No network/);
    expect(stderr).toMatch(/brew install pigz\s+\(brew is not installed\)/);
  });

  test('refuses a program that it does not know', async () => {
    expect(await bareMachine({}).setup('nonsense')).toMatchObject({ exitCode: 2 });
  });
});

import { expect, test } from 'vitest';
import { choosePort } from '../../src/local/ports.js';

const testOnLinux = test.runIf(process.platform === 'linux');

testOnLinux('a port that was chosen is given to nobody else, and is still free for its server', async () => {
  // Were they left to chance, about ten of these would be chosen twice.
  const ports = new Set<number>();
  for (let n = 0; n < 300; n++) ports.add(await choosePort('Example'));
  expect(ports.size).toBe(300);
  const last = [...ports].at(-1);
  expect(await choosePort('Example', last)).toBe(last);
});

// `npm run setup:tests` installs ahead of time what the tests would install as they go. `-- --yes` allows sudo.
import { ensureProgram } from '../../src/local/install.js';
import { PROGRAMS } from '../../src/local/programs.js';
import { ensureTool, TEST_TOOLS } from './tools.js';

const options = { yes: process.argv.includes('--yes') };
for (const program of Object.values(PROGRAMS)) await ensureProgram(program, options);
for (const name of Object.keys(TEST_TOOLS) as (keyof typeof TEST_TOOLS)[]) {
  // A Mac uses its Google Chrome.
  if (name !== 'chromium' || process.platform !== 'darwin') await ensureTool(name, options);
}

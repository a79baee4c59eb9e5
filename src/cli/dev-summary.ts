import { shellLine } from '../base/shell.js';
import type { DevServices } from '../local/dev.js';
import { devPath } from '../local/dev-state.js';
import { printJson, printTable } from './common/terminal.js';

interface SummaryOptions {
  uiPort: number;
  servePort: number;
  json?: boolean;
}

/** Passwords and keys stay in their files, since this output often ends up in a log. */
export function printDevSummary(dev: DevServices, dataDir: string, options: SummaryOptions): void {
  const { env, envFile, s3Env, s3EnvFile } = dev;
  const database = new URL(env.STOCKTAKE_DATABASE_URL);
  database.password = '';
  const services = {
    Temporal: env.TEMPORAL_ADDRESS,
    'Temporal UI': `http://127.0.0.1:${options.uiPort}`,
    PostgreSQL: database.href,
    memcached: env.STOCKTAKE_MEMCACHED,
    MinIO: s3Env.AWS_ENDPOINT_URL,
    worker: devPath(dataDir, 'worker.log'),
    serve: `http://127.0.0.1:${options.servePort}`,
  };
  if (options.json) {
    printJson({ services, dataDir, envFile, s3EnvFile });
    return;
  }
  printTable(['Service', 'Where'], Object.entries(services));
  console.log(`
Other stocktake commands find these services by themselves. For other programs, export
${Object.keys(env).join(', ')}:
  . ${shellLine([envFile])}
To use MinIO in place of your own S3, export AWS_ENDPOINT_URL and its keys:
  . ${shellLine([s3EnvFile])}

The dashboard is at ${services.serve}.
Ready. Ctrl-C stops everything and keeps the data.`);
}

import type { Workers } from '../src/server/routes/schemas.js';
import { useApi } from './api.js';

const REFRESH_MS = 15_000;

/** Why work that needs this role is not being done, if that is so. */
export function useWorkerProblem(role: 'counters' | 'workflow'): string | undefined {
  const { data, error } = useApi<Workers>('v1/workers', {}, REFRESH_MS);
  const work = role === 'workflow' ? 'jobs' : 'events';
  const isMissing = data?.missingRoles.includes(role);
  return error ?? (isMissing ? `No worker is taking ${work}. Run "stocktake worker".` : undefined);
}

export const ROLES = {
  workflow: 'runs inventory jobs, with their planning and manifests',
  copy: 'reads sources into staging, and asks them again for a reconciliation',
  transfer:
    "moves files from staging to destinations, indexes and prunes reports, and joins a reconciliation's sides",
  counters: 'takes in, collects and commits counts',
} as const;

export type Role = keyof typeof ROLES;

export const ROLE_NAMES = Object.keys(ROLES) as Role[];

export const ROLES = {
  workflow: 'runs inventory jobs, with their planning and manifests',
  copy: 'reads sources into staging',
  transfer: 'moves files from staging to destinations, and indexes and prunes reports',
  counters: 'takes in, collects and commits counts',
} as const;

export type Role = keyof typeof ROLES;

export const ROLE_NAMES = Object.keys(ROLES) as Role[];

import { z } from 'zod';

/** The settings that every kind of source has. */
export const sourceLimits = {
  rowsPerSecond: z.int().min(1).optional().describe('The limit of each job that sets none of its own.'),
};

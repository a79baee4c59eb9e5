import { z } from 'zod';
import { postgresSchema } from './postgres/settings.js';
import { s3Schema } from './s3/settings.js';

export const sourceSettingsSchema = z.union([postgresSchema, s3Schema], {
  // Say what is wrong with the kind of source that the URL shows was meant.
  error({ input, errors }) {
    const isS3 = String((input as { url?: unknown } | null)?.url).startsWith('s3://');
    return errors[isS3 ? 1 : 0]?.map(({ path, message }) => [...path, message].join(': ')).join('; ');
  },
});

export type SourceSettings = z.output<typeof sourceSettingsSchema>;

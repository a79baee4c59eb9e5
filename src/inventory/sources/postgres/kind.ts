import { UsageError } from '../../../base/errors.js';
import { s3OptionsOf } from '../../../storage/location.js';
import type { SourceKind } from '../../job/source-kind.js';
import { type PostgresSourceSettings, postgresSchema } from './settings.js';

export const postgresKind: SourceKind<PostgresSourceSettings> = {
  url: /^postgres(ql)?:\/\//,
  example: 'a postgres:// URL',
  schema: postgresSchema,

  async choose(settings, flags, isNamed) {
    if (flags.requestsPerSecond || Object.keys(s3OptionsOf(flags, 'source')).length > 0)
      throw new UsageError('The --source-... flags and --requests-per-second are for S3 sources only.');
    const place = (await import('./server.js')).publicUrl(settings.url);
    // With no settings to limit the readers, one who asks for more should get them.
    return {
      name: place,
      place,
      settings: isNamed ? settings : { ...settings, readersPerShard: flags.concurrency },
    };
  },

  open: async (settings) => (await import('./index.js')).postgresSource(settings),
};

// A schedule only names its source. What the name stands for, passwords and all, is known to the workers alone.
import { PermanentError } from '../../base/errors.js';
import { type Configuration, jobOf } from '../../inventory/job/configuration.js';
import type { Job } from '../../inventory/job/job.js';
import type { Source } from '../../inventory/job/source.js';
import { chooseSource } from '../../inventory/sources/choose.js';
import { defaultConcurrency, openSource } from '../../inventory/sources/open.js';
import type { Settings } from '../../settings/settings.js';

export interface JobSources {
  jobFor(bucket: string, configuration: Configuration): Promise<Job>;
  sourceOf(job: Job): Promise<Source>;
}

/** Fails at once if the default source is malformed. */
export async function jobSources(settings: Settings): Promise<JobSources> {
  const fallback = settings.source ? await chooseSource({}, settings) : undefined;
  const opened = new Map<string, Source>();

  async function choose(name: string): ReturnType<typeof chooseSource> {
    if (fallback && (name === '' || name === fallback.name)) return fallback;
    if (/^[\w.-]+$/.test(name)) return chooseSource({ source: name }, settings);
    throw new PermanentError(
      name
        ? `This worker's STOCKTAKE_SOURCE is not ${name}. Give every worker the same settings.`
        : 'The configuration names no source, and the workers have no STOCKTAKE_SOURCE. Set one of the two.',
    );
  }

  return {
    async jobFor(bucket, configuration) {
      // With an unknown source the job still starts, so that it fails where failures are seen.
      const chosen = await choose(configuration.Source ?? '').catch(() => undefined);
      return jobOf(
        bucket,
        configuration,
        chosen && {
          source: chosen.name,
          prefix: chosen.prefix,
          concurrency: defaultConcurrency(chosen.settings),
          rowsPerSecond: chosen.settings.rowsPerSecond,
        },
      );
    },
    async sourceOf({ source: name, bucket, prefix }) {
      const chosen = await choose(name);
      if ((chosen.bucket ?? bucket) !== bucket) {
        throw new PermanentError(
          `The source is the bucket "${chosen.bucket}", not "${bucket}". For any bucket, give it as s3:// alone.`,
        );
      }
      if (!prefix.startsWith(chosen.prefix ?? '')) {
        throw new PermanentError(
          `The source holds only keys under "${chosen.prefix}". Begin the filter with that.`,
        );
      }
      const source = opened.get(name) ?? (await openSource(chosen.settings));
      opened.set(name, source);
      return source;
    },
  };
}

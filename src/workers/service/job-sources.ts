// A schedule only names its source. What the name stands for, passwords and all, is known to the workers alone.

import { sourceOfPart } from '../../activities/reconcile.js';
import { PermanentError } from '../../base/errors.js';
import { type Configuration, jobOf } from '../../inventory/job/configuration.js';
import type { Job } from '../../inventory/job/job.js';
import type { Source } from '../../inventory/job/source.js';
import { type ChosenSource, chooseSource } from '../../inventory/sources/choose.js';
import { defaultConcurrency, openSource } from '../../inventory/sources/kinds.js';
import { reconcileJobOf } from '../../reconcile/job/job.js';
import { loadSettings, type Settings } from '../../settings/settings.js';
import type { AnyJob } from '../../workflows/job/protocol.js';

export interface JobSources {
  jobFor(bucket: string, configuration: Configuration): Promise<AnyJob>;
  choose(name: string): Promise<ChosenSource>;
  sourceOf(job: Job): Promise<Source>;
}

/**
 * Fails at once if the default source is malformed. A source that `atStart` lacks is sought in the settings as they
 * are now. One that is known never changes, so that no job reads half of one database and half of another.
 */
export async function jobSources(
  atStart: Settings,
  reload: () => Settings = loadSettings,
): Promise<JobSources> {
  if (atStart.source) await chooseSource({}, atStart);
  const chosenByName = new Map<string, ChosenSource>();
  const opened = new Map<string, Source>();

  async function choose(name: string): Promise<ChosenSource> {
    const chosen =
      chosenByName.get(name) ?? (await chooseNamed(name, atStart).catch(() => chooseNamed(name, reload())));
    chosenByName.set(name, chosen);
    return chosen;
  }

  return {
    async jobFor(bucket, configuration) {
      // With an unknown source the job still starts, so that it fails where failures are seen.
      const chosen = await choose(configuration.Source ?? '').catch(() => undefined);
      const defaults = chosen && {
        source: chosen.name,
        prefix: chosen.prefix,
        concurrency: defaultConcurrency(chosen.settings),
        rowsPerSecond: chosen.settings.rowsPerSecond,
      };
      return reconcileJobOf(bucket, configuration, defaults) ?? jobOf(bucket, configuration, defaults);
    },
    choose,
    async sourceOf(job) {
      if (job.part) return sourceOfPart(job, choose);
      const { source: name, bucket, prefix } = job;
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
      const source = opened.get(chosen.name) ?? (await openSource(chosen.settings));
      opened.set(chosen.name, source);
      return source;
    },
  };
}

/** `name` is a name in stocktake.yaml, the default source's own name, or empty for the default source. */
async function chooseNamed(name: string, settings: Settings): Promise<ChosenSource> {
  if (/^[\w.-]+$/.test(name)) return chooseSource({ source: name }, settings);
  const fallback = settings.source ? await chooseSource({}, settings) : undefined;
  if (fallback && (name === '' || name === fallback.name)) return fallback;
  throw new PermanentError(
    name
      ? `This worker's STOCKTAKE_SOURCE is not ${name}. Give every worker the same settings.`
      : 'The configuration names no source, and the workers have no STOCKTAKE_SOURCE. Set one of the two.',
  );
}

import type { z } from 'zod';
import type { Prefixed } from '../../storage/s3-options.js';
import type { Source } from './source.js';

export interface SourceFlags extends Prefixed<'source'> {
  source?: string;
  requestsPerSecond?: number;
  concurrency?: number;
}

export interface Choice<Settings> {
  /** How jobs and reports name it. It holds no credentials. */
  name: string;
  /** Where it is, for the user to check. */
  place: string;
  settings: Settings;
  /** The bucket and prefix in an s3:// URL. */
  bucket?: string;
  prefix?: string;
}

/** All that the rest of the program knows of a kind of source. It loads no driver until it is used. */
export interface SourceKind<Settings> {
  /** Matches the URLs of this kind. */
  url: RegExp;
  /** For messages, such as "an s3://bucket". */
  example: string;
  schema: z.ZodType<Settings>;
  /** A job's readers, if the usual number does not suit. */
  concurrency?: number;
  /** Applies the flags. A source that `isNamed` is from stocktake.yaml; any other has only its URL. */
  choose(settings: Settings, flags: SourceFlags, isNamed: boolean): Promise<Choice<Settings>>;
  open(settings: Settings): Promise<Source>;
}

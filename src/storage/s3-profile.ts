import { getProfileName, parseKnownFiles } from '@smithy/core/config';
import { PermanentError } from '../base/errors.js';
import { parseEndpoint } from './location.js';
import type { S3Options } from './s3-options.js';

/** What stores without regions expect. AWS itself redirects from there to a bucket's own region. */
const DEFAULT_REGION = 'us-east-1';

/** The settings of a profile, and the variables, that say where credentials are fetched from. */
const FETCHING_SETTINGS = ['credential_process', 'role_arn'];
const FETCHING_VARIABLES = [
  'AWS_WEB_IDENTITY_TOKEN_FILE',
  'AWS_CONTAINER_CREDENTIALS_RELATIVE_URI',
  'AWS_CONTAINER_CREDENTIALS_FULL_URI',
];

export interface ResolvedS3Options {
  /** Absent for AWS. */
  endpoint?: string;
  region: string;
  addressing: NonNullable<S3Options['addressing']>;
  /** The name of the setting or variable by which credentials are fetched, if there is one. */
  credentialsFrom?: string;
}

/**
 * Fills in what the options leave open. A profile that they name comes before the environment, which may
 * describe another store; the default profile comes after it, as in the AWS CLI.
 */
export async function resolveS3Options(options: S3Options): Promise<ResolvedS3Options> {
  const { env } = process;
  // The SDK would take the endpoint from the default profile, whichever one it is told to use.
  const profile = (await parseKnownFiles({ ignoreCache: true }))[getProfileName(options)];
  if (options.profile && !profile)
    throw new PermanentError(
      `There is no AWS profile "${options.profile}". Add it to ~/.aws/config, or check its name.`,
    );
  const setting = (name: string, variable: string | undefined): string | undefined =>
    (options.profile && profile?.[name]) || variable || profile?.[name];

  const configured = setting('endpoint_url', env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL);
  const endpoint = options.endpoint ?? (env.AWS_IGNORE_CONFIGURED_ENDPOINT_URLS === 'true' ? '' : configured);
  const style = profile?.['s3.addressing_style'];
  return {
    endpoint: endpoint ? parseEndpoint(endpoint) : undefined,
    region: options.region || setting('region', env.AWS_REGION || env.AWS_DEFAULT_REGION) || DEFAULT_REGION,
    addressing: options.addressing ?? (style === 'path' || style === 'virtual' ? style : 'auto'),
    credentialsFrom:
      FETCHING_SETTINGS.find((name) => profile?.[name]) ?? FETCHING_VARIABLES.find((name) => env[name]),
  };
}

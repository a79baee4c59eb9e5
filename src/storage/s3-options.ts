import { z } from 'zod';

/** The environment has only text. */
const yesOrNo = z.union([z.boolean(), z.stringbool()], 'Give true or false.');

/** How to reach a bucket: the same for a source, a destination, staging and a report that is being read. */
export const s3OptionsShape = {
  endpoint: z
    .url({ protocol: /^https?$/, error: 'Expected an http:// or https:// URL' })
    .optional()
    .describe('The store, if not AWS_ENDPOINT_URL.'),
  profile: z.string().optional().describe('The AWS profile with its credentials.'),
  region: z.string().optional().describe("The region, if not the profile's or AWS_REGION."),
  addressing: z
    .enum(['auto', 'path', 'virtual'])
    .optional()
    .describe("Whether a bucket is named in a URL's path or in its host. Default: as the store asks."),
  unsigned: yesOrNo.optional().describe('Send no credentials, as to a public bucket.'),
  requesterPays: yesOrNo.optional().describe('Agree to pay for requests to a Requester Pays bucket.'),
};

export type S3Options = z.output<z.ZodObject<typeof s3OptionsShape>>;

/** `endpoint` becomes `toEndpoint`, and so on, for a place where two stores are named side by side. */
export type Prefixed<Prefix extends string, T = S3Options> = {
  [Name in keyof T as `${Prefix}${Capitalize<Name & string>}`]: T[Name];
};

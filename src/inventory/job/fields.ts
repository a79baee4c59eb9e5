import { PermanentError } from '../../base/errors.js';
import {
  DEFAULT_FIELDS,
  type FieldName,
  fieldsNamed,
  findAwsOnlyField,
  parseFieldName,
  VERSION_FIELDS,
} from '../../report-format/fields.js';
import type { Scope } from '../../report-format/manifest.js';

/** The optional fields that a job asks for. */
export interface FieldChoice {
  /** These, all that the source has, or those of the usual four that it has. */
  fields: string[] | 'all' | 'default';
  /** Leaves out those of the named fields that the source lacks, instead of failing. */
  skipMissingFields?: boolean;
}

/** A field that only AWS's reports have is accepted, and is then one that the source lacks. */
export function parseRequestedField(spelling: string): string {
  return findAwsOnlyField(spelling)?.name ?? parseFieldName(spelling);
}

/** The report's columns, given the fields that the source has besides Bucket and Key. */
export function chooseFields(job: FieldChoice & Scope, available: FieldName[]): FieldName[] {
  const { fields, skipMissingFields, versions } = job;
  const offered: FieldName[] = ['Bucket', 'Key', ...available];
  const isOffered = (name: string): name is FieldName => offered.some((each) => each === name);
  const isOfVersions = (name: string): boolean => VERSION_FIELDS.some((each) => each === name);

  const presets = { all: available, default: available.filter((name) => DEFAULT_FIELDS.includes(name)) };
  const asked: string[] =
    typeof fields === 'string'
      ? presets[fields]
      : fields.filter((name) => !skipMissingFields || isOffered(name));
  // As at AWS, the choice of versions alone decides whether the version fields appear.
  const wanted = [
    ...(versions === 'all' ? VERSION_FIELDS : []),
    ...asked.filter((name) => !isOfVersions(name)),
  ];
  const lacking = wanted.filter((name) => !isOffered(name));
  if (lacking.length === 0)
    return fieldsNamed(['Bucket', 'Key', ...wanted.filter(isOffered)]).map(({ name }) => name);

  const awsOnly = lacking.filter(findAwsOnlyField);
  const sentences = [
    `The source cannot give ${lacking.join(', ')}.`,
    lacking.some(isOfVersions) && 'Ask for current versions only.',
    `It has ${offered.join(', ')}.`,
    awsOnly.length > 0 && `Only AWS's own reports have ${awsOnly.join(', ')}.`,
    !lacking.every(isOfVersions) && 'Ask for fewer fields, or set SkipMissingFields in a configuration.',
  ];
  throw new PermanentError(sentences.filter(Boolean).join(' '));
}

import { UsageError } from '../base/errors.js';

export type FieldType = 'string' | 'boolean' | 'int64' | 'timestamp';

/** The report's columns in their fixed order: CSV name, then Parquet and SQL name, then type. */
const TABLE = [
  ['Bucket', 'bucket', 'string'],
  ['Key', 'key', 'string'],
  ['VersionId', 'version_id', 'string'],
  ['IsLatest', 'is_latest', 'boolean'],
  ['IsDeleteMarker', 'is_delete_marker', 'boolean'],
  ['Size', 'size', 'int64'],
  ['LastModifiedDate', 'last_modified_date', 'timestamp'],
  ['ETag', 'e_tag', 'string'],
  ['StorageClass', 'storage_class', 'string'],
  ['IsMultipartUploaded', 'is_multipart_uploaded', 'boolean'],
  ['ReplicationStatus', 'replication_status', 'string'],
  ['EncryptionStatus', 'encryption_status', 'string'],
  ['ObjectLockRetainUntilDate', 'object_lock_retain_until_date', 'timestamp'],
  ['ObjectLockMode', 'object_lock_mode', 'string'],
  ['ObjectLockLegalHoldStatus', 'object_lock_legal_hold_status', 'string'],
  ['IntelligentTieringAccessTier', 'intelligent_tiering_access_tier', 'string'],
  ['BucketKeyStatus', 'bucket_key_status', 'string'],
  ['ChecksumAlgorithm', 'checksum_algorithm', 'string'],
  ['ObjectAccessControlList', 'object_access_control_list', 'string'],
  ['ObjectOwner', 'object_owner', 'string'],
] as const;

export type FieldName = (typeof TABLE)[number][0];

export interface Field<Name extends string = FieldName> {
  name: Name;
  column: string;
  type: FieldType;
}

export const FIELDS: readonly Field[] = TABLE.map(([name, column, type]) => ({ name, column, type }));

/** AWS's newer columns. Its reports may have them, but no source of ours can fill them. */
export const AWS_ONLY_FIELDS: readonly Field<string>[] = [
  { name: 'LifecycleExpirationDate', column: 'lifecycle_expiration_date', type: 'timestamp' },
  {
    name: 'IntelligentTieringReferenceDate',
    column: 'intelligent_tiering_reference_date',
    type: 'timestamp',
  },
  { name: 'ObjectLockEventHoldStatus', column: 'object_lock_event_hold_status', type: 'string' },
  { name: 'ObjectLockEventHoldDuration', column: 'object_lock_event_hold_duration', type: 'string' },
];

export const VERSIONS = ['current', 'all'] as const;
export const VERSION_FIELDS: readonly FieldName[] = ['VersionId', 'IsLatest', 'IsDeleteMarker'];
export const DEFAULT_FIELDS: readonly FieldName[] = ['Size', 'LastModifiedDate', 'ETag', 'StorageClass'];

const YANDEX_SPELLINGS = new Map([
  ['bucketname', 'bucket'],
  ['deletemarker', 'isdeletemarker'],
]);

/** Finds a field by its name in any letter case, with or without underscores. */
export function findField(spelling: string): Field | undefined {
  return findAmong(FIELDS, spelling);
}

export function findAwsOnlyField(spelling: string): Field<string> | undefined {
  return findAmong(AWS_ONLY_FIELDS, spelling);
}

function findAmong<Name extends string>(
  fields: readonly Field<Name>[],
  spelling: string,
): Field<Name> | undefined {
  const plain = spelling.replace(/[\s_-]/g, '').toLowerCase();
  const wanted = YANDEX_SPELLINGS.get(plain) ?? plain;
  return fields.find((field) => field.name.toLowerCase() === wanted);
}

export function parseFieldName(spelling: string): FieldName {
  const field = findField(spelling);
  if (field) return field.name;
  const awsOnly = findAwsOnlyField(spelling);
  if (awsOnly)
    throw new UsageError(`Only AWS's own reports can have the field ${awsOnly.name}. Leave it out.`);
  const known = FIELDS.map(({ name }) => name).join(', ');
  throw new UsageError(`There is no field "${spelling}". The fields are ${known}.`);
}

/** The named fields, in the report's order. */
export function fieldsNamed(names: readonly FieldName[]): Field[] {
  return FIELDS.filter((field) => names.includes(field.name));
}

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

export interface Field {
  name: FieldName;
  column: string;
  type: FieldType;
}

export const FIELDS: readonly Field[] = TABLE.map(([name, column, type]) => ({ name, column, type }));

export const VERSION_FIELDS: readonly FieldName[] = ['VersionId', 'IsLatest', 'IsDeleteMarker'];
export const DEFAULT_FIELDS: readonly FieldName[] = ['Size', 'LastModifiedDate', 'ETag', 'StorageClass'];

const YANDEX_SPELLINGS = new Map([
  ['bucketname', 'bucket'],
  ['deletemarker', 'isdeletemarker'],
]);

/** Finds a field by its name in any letter case, with or without underscores. */
export function findField(spelling: string): Field | undefined {
  const plain = spelling.replace(/[\s_-]/g, '').toLowerCase();
  const wanted = YANDEX_SPELLINGS.get(plain) ?? plain;
  return FIELDS.find((field) => field.name.toLowerCase() === wanted);
}

export function parseFieldName(spelling: string): FieldName {
  const field = findField(spelling);
  if (field) return field.name;
  const known = FIELDS.map(({ name }) => name).join(', ');
  throw new UsageError(`There is no field "${spelling}". The fields are ${known}.`);
}

/** The named fields, in the report's order. */
export function fieldsNamed(names: readonly FieldName[]): Field[] {
  return FIELDS.filter((field) => names.includes(field.name));
}

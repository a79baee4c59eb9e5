// Between the XML of S3's API and the JSON of the AWS CLI, which is how configurations are kept.
import { parseXml, XmlElement } from '@rgrove/parse-xml';
import { escapeUTF8 } from 'entities';
import type { Configuration } from '../../inventory/job/configuration.js';
import { MAX_DEPTH } from './limits.js';
import { S3Error } from './s3-error.js';

const NAMESPACE = 'http://s3.amazonaws.com/doc/2006-03-01/';
/** The elements whose names differ from the JSON's members. */
const SPELLINGS = [
  { xml: 'SSE-S3', json: 'SSES3' },
  { xml: 'SSE-KMS', json: 'SSEKMS' },
];
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** The JSON that the document stands for. Whether that is a configuration is for the caller to check. */
export function readConfiguration(body: Buffer): unknown {
  let root: XmlElement | null;
  try {
    // This parser never loads or expands what a DOCTYPE declares.
    root = parseXml(utf8.decode(body)).root;
  } catch (error) {
    throw error instanceof RangeError ? tooDeep() : malformed((error as Error).message.split('\n')[0]);
  }
  if (root?.name !== 'InventoryConfiguration') throw malformed('Its root must be InventoryConfiguration');
  return jsonOf(root, 1);
}

function jsonOf({ name, children, text }: XmlElement, depth: number): unknown {
  if (depth > MAX_DEPTH) throw tooDeep();
  const elements = children.filter((child) => child instanceof XmlElement);
  if (name === 'OptionalFields' && elements.every((element) => element.name === 'Field'))
    return elements.map((element) => jsonOf(element, depth + 1));
  if (elements.length === 0) {
    if (name === 'SSE-S3') return {};
    if (name === 'IsEnabled' && /^\s*(true|false)\s*$/.test(text)) return text.includes('true');
    return /^(Filter|Encryption)$/.test(name) && !text.trim() ? undefined : text;
  }
  const members = new Map(
    elements.map((element) => [
      SPELLINGS.find(({ xml }) => xml === element.name)?.json ?? element.name,
      jsonOf(element, depth + 1),
    ]),
  );
  if (members.size < elements.length) throw malformed(`${name} has an element twice`);
  return Object.fromEntries(members);
}

/** What AWS's clients know of a configuration. Our own members are left out. */
export function awsMembers(configuration: Configuration): object {
  const { Id, IsEnabled, Destination, Filter, Schedule, IncludedObjectVersions, OptionalFields } =
    configuration;
  return {
    Id,
    IsEnabled,
    Destination,
    Filter,
    Schedule: { Frequency: Schedule.Frequency },
    IncludedObjectVersions,
    OptionalFields: OptionalFields && { Field: OptionalFields },
  };
}

/** A list becomes one element for each of its items. */
export function writeDocument(root: string, members: object): string {
  // The SDKs do not find an error's code if it has a namespace.
  const namespace = root === 'Error' ? '' : ` xmlns="${NAMESPACE}"`;
  return `<?xml version="1.0" encoding="UTF-8"?>\n<${root}${namespace}>${contentOf(members)}</${root}>`;
}

function contentOf(value: unknown): string {
  if (typeof value !== 'object' || value === null) {
    // A parser would turn a bare CR into LF, and XML cannot spell the other control characters at all.
    return escapeUTF8(`${value}`).replace(/[^\t\n -\ufffd]/g, (unit) => (unit === '\r' ? '&#13;' : '\ufffd'));
  }
  return Object.entries(value)
    .flatMap(([member, items]) => {
      const name = SPELLINGS.find(({ json }) => json === member)?.xml ?? member;
      return [items ?? []].flat().map((item) => `<${name}>${contentOf(item)}</${name}>`);
    })
    .join('');
}

function malformed(reason: string | undefined): S3Error {
  return new S3Error('MalformedXML', `The XML is not an inventory configuration: ${reason}.`);
}

function tooDeep(): S3Error {
  return malformed(`It is nested more than ${MAX_DEPTH} deep`);
}

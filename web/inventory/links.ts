import { changedHref, parameters } from '../address.js';

/** Whose reports or lists the URL asks for. */
export function subject(): { bucket: string; id: string; destination?: string } {
  const { bucket = '', id = 'default', destination } = parameters;
  return { bucket, id, destination };
}

/** Empty for the whole bucket, or else ending in a slash. */
export function openFolder(): string {
  return (parameters.prefix ?? '').replace(/[^/]$/, '$&/');
}

export function folderHref(prefix: string): string {
  return changedHref({ prefix: prefix || undefined, offset: undefined });
}

/** A folder as a row in a list of what is in `parent`, whose own objects have its prefix. */
export function folderLink(
  prefix: string,
  parent: string,
): { name: string; href?: string; colour?: 'other' } {
  if (prefix === parent || prefix === '') return { name: 'Objects in no subfolder', colour: 'other' };
  return { name: prefix.slice(parent.length), href: folderHref(prefix) };
}

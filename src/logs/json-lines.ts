import { PermanentError } from '../base/errors.js';
import { type Column, columnName, describeMissing, type RowReader } from './format.js';

type JsonObject = Record<string, unknown>;

const MAX_DEPTH_SHOWN = 4;

export function jsonLinesReader(columns: Column[]): RowReader {
  const paths = columns.map(({ names }) => names.map(columnName));
  const unseen = new Set(columns.filter(({ mayBeEmpty }) => mayBeEmpty));
  let firstRow: JsonObject | undefined;
  const readRow: RowReader = ({ text, start, end }) => {
    const line = text.slice(start, end).trim();
    if (line === '') return undefined;
    const row = parseObject(line);
    const values = paths.map((choices) => firstValue(row, choices));
    firstRow ??= row;
    for (const column of unseen) if (values[columns.indexOf(column)] !== undefined) unseen.delete(column);
    const missing = columns.filter(
      ({ required, mayBeEmpty }, at) => required && !mayBeEmpty && values[at] === undefined,
    );
    if (missing.length > 0) throw new PermanentError(describeMissing(missing, pathsOf(row)));
    return values;
  };
  readRow.finish = () => {
    if (firstRow && unseen.size > 0)
      throw new PermanentError(describeMissing([...unseen], pathsOf(firstRow)));
  };
  return readRow;
}

function parseObject(line: string): JsonObject {
  try {
    const row: unknown = JSON.parse(line);
    if (isObject(row)) return row;
  } catch {}
  throw new PermanentError('This is not JSON. JSON Lines has one whole object on each line.');
}

/** An object is passed over, so that `request` can stand for a text in one log and hold `request.uri` in another. */
function firstValue(row: JsonObject, paths: string[]): unknown {
  let object: unknown;
  for (const path of paths) {
    const value = valueAt(row, path);
    if (isObject(value)) object = value;
    else if (value !== undefined) return value;
  }
  return object;
}

/** A dot in a path may lead into an object or an array, or be part of a member's name. */
function valueAt(object: JsonObject, path: string): unknown {
  if (Object.hasOwn(object, path)) return object[path];
  for (const member in object) {
    const name = columnName(member);
    if (name === path) return object[member];
    if (path[name.length] !== '.' || !path.startsWith(name)) continue;
    const inner = object[member];
    const value = isObject(inner) ? valueAt(inner, path.slice(name.length + 1)) : undefined;
    if (value !== undefined) return value;
  }
  return undefined;
}

function pathsOf(object: JsonObject, depth = 1): string[] {
  return Object.entries(object).flatMap(([member, value]) =>
    isObject(value) && depth < MAX_DEPTH_SHOWN
      ? pathsOf(value, depth + 1).map((path) => `${member}.${path}`)
      : member,
  );
}

function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null;
}

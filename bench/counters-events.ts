import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';

export interface BenchEvent {
  user: string;
  action: string;
}

/** Gives the event with that number. */
export type Shape = (index: number) => BenchEvent;

export const USERS = 10_000;
export const ACTIONS = 20;

/** 2,000 bytes with the number that follows it. */
const LONG_URL = '/путь/ü日本'.repeat(111);

let state = 1;

export function seed(value: number): void {
  state = value;
}

/** The first tenth of the choices get nearly half of the events. */
export function skewed(choices: number): number {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return Math.floor(choices * (state / 2 ** 32) ** 3);
}

export const SHAPES = {
  usual: () => ({ user: `user-${skewed(USERS)}`, action: `action-${skewed(ACTIONS)}` }),
  'new users': (index) => ({ user: `user-${index}`, action: `action-${skewed(ACTIONS)}` }),
  'new actions': (index) => ({ user: `user-${skewed(USERS)}`, action: `/page/${index}` }),
  'long actions': () => ({ user: `user-${skewed(USERS)}`, action: `${LONG_URL}${skewed(100)}` }),
} satisfies Record<string, Shape>;

export type ShapeName = keyof typeof SHAPES;

/** Writes events as CSV, each at the time in epoch milliseconds that `timeOf` gives for its number. */
export function writeLog(
  path: string,
  rows: number,
  shape: Shape,
  timeOf: (index: number) => number,
): Promise<void> {
  const line = (index: number): string => {
    const { user, action } = shape(index);
    return `${new Date(timeOf(index)).toISOString()},${user},${action}\n`;
  };
  return pipeline(function* () {
    yield 'time,user,action\n';
    for (let from = 0; from < rows; from += 1000)
      yield Array.from({ length: Math.min(1000, rows - from) }, (_, index) => line(from + index)).join('');
  }, createWriteStream(path));
}

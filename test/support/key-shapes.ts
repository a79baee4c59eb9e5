// Buckets of any size that take no memory: a key is computed from its place in byte order.

import { firstIndex } from '../../src/base/first-index.js';

export interface Keys {
  length: number;
  at(index: number): string | undefined;
}

/** `count` keys under a prefix, whose names ascend with `index`. */
interface Folder {
  prefix: string;
  count: number;
  name(index: number, count: number): string;
}

/** A fixed pseudo-random number from 0 up to 1. */
function noise(seed: number): number {
  const mixed = Math.imul(seed ^ (seed >>> 16) ^ 0x5bd1e995, 0x21f0aaad);
  const again = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
  return ((again ^ (again >>> 15)) >>> 0) / 2 ** 32;
}

/** Random strings of the characters, in order: one from each of `count` equal parts of all such strings. */
function randomNames(characters: string, length: number, suffix: string): Folder['name'] {
  const symbols = [...characters];
  return (index, count) => {
    let fraction = (index + 0.05 + 0.9 * noise(index)) / count;
    let name = '';
    for (let position = 0, names = 1; position < length; position++, names *= symbols.length) {
      fraction *= symbols.length;
      name += symbols[Math.floor(fraction)];
      // Once the name is in its own part, the rest of it is free.
      fraction = names > count * 1000 ? noise(index * 31 + position) : fraction - Math.floor(fraction);
    }
    return name + suffix;
  };
}

function numberedNames(stem: string, digits: number, suffix: string): Folder['name'] {
  return (index) => `${stem}${String(index).padStart(digits, '0')}${suffix}`;
}

/** Shares keys very unevenly among some of the names at each level, and stops at uneven depths. */
function tree(prefix: string, count: number, levels: string[][], name: Folder['name'], seed = 1): Folder[] {
  const [names, ...deeper] = levels;
  if (!names || count < 400 * noise(seed)) return [{ prefix, count, name }];
  const weights = names.map((_, i) => noise(seed * 37 + i) ** 6);
  let [weightLeft, left] = [weights.reduce((sum, weight) => sum + weight), count];
  return names.flatMap((child, i) => {
    const weight = weights[i] as number;
    const share = i === names.length - 1 ? left : Math.min(left, Math.round((left * weight) / weightLeft));
    [weightLeft, left] = [weightLeft - weight, left - share];
    return share > 0 ? tree(`${prefix}${child}/`, share, deeper, name, (seed * 41 + i) | 0) : [];
  });
}

function keysOf(folders: Folder[]): Keys {
  let length = 0;
  const starts = folders.map(({ count }) => {
    length += count;
    return length - count;
  });
  return {
    length,
    at(index) {
      const place = firstIndex(starts.length, (i) => (starts[i] as number) > index) - 1;
      const { prefix, count, name } = folders[place] as Folder;
      return prefix + name(index - (starts[place] as number), count);
    },
  };
}

const HEX = '0123456789abcdef';
const TEAMS = 'ads analytics billing checkout data-science infra media mobile search web'.split(' ');
const KINDS = 'archive builds cache events exports logs models raw tmp uploads'.split(' ');
const LANGUAGES = 'café Ελλάδα документы مستندات ไฟล์ 写真 資料 사진 ｆｕｌｌ 📷 🗂'.split(' ');
const LETTERS = 'ßéñЖджя中写文日本真語사진ｆｕ😀🚀';
const LONG_PREFIX = `${'organisations/example-corporation/departments/research/'.repeat(3)}instruments/run-`;

function numbers(from: number, count: number, stem = ''): string[] {
  return Array.from({ length: count }, (_, i) => stem + String(from + i).padStart(2, '0'));
}

export const SHAPES = {
  'flat random': (count) => keysOf([{ prefix: '', count, name: randomNames(HEX, 32, '') }]),
  'deep tree': (count) => {
    const levels = [TEAMS, KINDS, numbers(2019, 8), numbers(1, 12), numbers(1, 28), numbers(0, 6, 'host-')];
    return keysOf(tree('', count, levels, numberedNames('part-', 7, '.json.gz')));
  },
  'one huge prefix': (count) => {
    const few = Math.floor(count / 1000);
    const small = (prefix: string) => ({ prefix, count: few, name: numberedNames('file-', 6, '.txt') });
    const huge = { prefix: 'images/', count: count - 2 * few, name: numberedNames('IMG_', 9, '.jpg') };
    return keysOf([small('assets/'), huge, small('videos/')]);
  },
  'long common prefix': (count) =>
    keysOf(tree(LONG_PREFIX, count, [numbers(1, 3)], randomNames(HEX, 16, '.dat'))),
  'non-ASCII': (count) => keysOf(tree('', count, [LANGUAGES, LANGUAGES], randomNames(LETTERS, 8, ' é.txt'))),
} satisfies Record<string, (count: number) => Keys>;

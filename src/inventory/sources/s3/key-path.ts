// Keys form a tree that can branch at every character. What a range has yet to list hangs off the path to its last
// key: at each character, the branches that sort after it. This estimates their size from the branches already seen.
// Its constants were tuned on the file names of real machines. None of them can affect what is listed.

import { firstIndex } from '../../../base/first-index.js';
import type { Entries } from '../../../storage/listing/entries.js';
import { type Alphabet, isDigit } from './alphabet.js';

/** What has been seen of the keys that begin like a path, up to one of its characters. */
interface Fork {
  keys: number;
  /** How many different characters came next, and the highest of them. */
  branches: number;
  highest: number;
}

/** Strings between which no key has been listed or asked for. Null is the end of the bucket. */
export interface Gap {
  from: string;
  to: string | null;
}

export interface Estimate {
  keys: number;
  /** A string that about this many of the keys come before. Undefined if there are not so many. */
  pointAfter(keys: number): string | undefined;
}

const SAMPLES_A_PAGE = 8;
/** Other branches that a fork is presumed to have, before any is seen. */
const PRESUMED_BRANCHES = { startOfName: 2.4, digit: 0.4, withinWord: 0.008 };
/** Before anything is seen, the size of the bucket. Each fork on the way to a key leaves a share of that. */
const PRESUMED_PAGES = 300;
/** A few branches hold most of the keys, so those ahead are on average larger than those seen. */
const LARGER_AHEAD = 4;
/** Added to the share of the alphabet that has been passed, so that a few early branches do not promise very many. */
const LEAST_PASSED = 0.4;
const SLASH = 0x2f;
const LAST_CODE_POINT = 0x10ffff;

export class KeyPath {
  /** `prefix` begins every key, and `codes` are the rest of the last one. */
  constructor(
    private readonly alphabet: Alphabet,
    private readonly prefix: string,
    private codes: number[] = [],
    private readonly forks: Fork[] = [],
  ) {}

  /** For a range that is split off. The two share the forks that they have in common, and so learn from each other. */
  copy(): KeyPath {
    return new KeyPath(this.alphabet, this.prefix, this.codes, [...this.forks]);
  }

  follow(entries: Entries): void {
    const step = Math.ceil(entries.length / SAMPLES_A_PAGE);
    for (let index = 0; index < entries.length; index += step)
      this.moveTo(entries.at(index)?.key, index && step);
    this.moveTo(entries.at(-1)?.key, step);
  }

  /** The keys in a gap that lies after the path's own key. */
  estimate({ from, to }: Gap, pageKeys: number): Estimate {
    const codes = this.codesOf(from);
    const limit = to === null ? [] : this.codesOf(to);
    const [known, first] = [commonLength(codes, this.codes), commonLength(codes, limit)];
    const parts: Estimate[] = [];
    let presumed = PRESUMED_PAGES * pageKeys;
    for (const [at, code] of codes.entries()) {
      const fork = (at <= known && this.forks[at]) || newFork(code);
      const others = fork.branches - 1 + presumedBranches(codes, at);
      presumed /= 1 + 0.6 * others;
      if (at < first) continue;
      const chanceBelow = this.alphabet.inPlaceOf(code);
      const passed = chanceBelow(code + 1);
      const ahead = chanceBelow((at === first && limit[at]) || Infinity) - passed;
      // Branches are taken to lie as densely in the characters ahead as in those passed.
      const branches = (others * ahead) / (LEAST_PASSED + chanceBelow(Math.max(code, fork.highest) + 1));
      const keys = branches * ((LARGER_AHEAD * fork.keys) / fork.branches + presumed);
      const pointAfter = (before: number): string => {
        const chance = passed + (ahead * before) / keys;
        const next = firstIndex(LAST_CODE_POINT, (each) => chanceBelow(each + 1) > chance);
        return this.prefix + String.fromCodePoint(...codes.slice(0, at), next);
      };
      if (keys > 0) parts.unshift({ keys, pointAfter });
    }
    return joined(parts);
  }

  private moveTo(key = '', keysPassed: number): void {
    const codes = this.codesOf(key);
    const common = commonLength(codes, this.codes);
    this.codes = codes;
    this.forks.splice(common + 1);
    for (const fork of this.forks) fork.keys += keysPassed;
    const [fork, code] = [this.forks[common], codes[common]];
    if (fork && code !== undefined) {
      fork.branches++;
      fork.highest = Math.max(fork.highest, code);
      this.alphabet.learn(code);
    }
    this.forks.push(...codes.slice(this.forks.length).map(newFork));
  }

  private codesOf(key: string): number[] {
    return Array.from(key.slice(this.prefix.length), (character) => character.codePointAt(0) as number);
  }
}

function newFork(code: number): Fork {
  return { keys: 0, branches: 1, highest: code };
}

function presumedBranches(codes: number[], at: number): number {
  if (at === 0 || codes[at - 1] === SLASH) return PRESUMED_BRANCHES.startOfName;
  return isDigit(codes[at] as number) ? PRESUMED_BRANCHES.digit : PRESUMED_BRANCHES.withinWord;
}

/** `parts` are in the order of their keys. */
function joined(parts: Estimate[]): Estimate {
  return {
    keys: parts.reduce((sum, { keys }) => sum + keys, 0),
    pointAfter(keys) {
      let rest = keys;
      for (const part of parts) {
        if (rest < part.keys) return part.pointAfter(rest);
        rest -= part.keys;
      }
      return undefined;
    },
  };
}

function commonLength(a: number[], b: number[]): number {
  const differing = a.findIndex((code, position) => code !== b[position]);
  return differing < 0 ? a.length : differing;
}

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT } from './environment.js';

/** The code blocks between a heading of a page in docs/ and the next heading, so that a test runs what readers are told to. */
export function codeBlocks(page: string, heading: string): string[] {
  const sections = readFileSync(join(PROJECT, 'docs', page), 'utf8').split(/^##+ /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`));
  if (!section) throw new Error(`docs/${page} has no heading "${heading}".`);
  return [...section.matchAll(/```\w+\n(.*?)```/gs)].map(([, code]) => code as string);
}

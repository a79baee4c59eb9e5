import type { Command } from 'commander';
import { messageOf, PermanentError, UsageError } from '../../../base/errors.js';
import type { Applied, ApplyOptions } from '../../../temporal/apply-configurations.js';
import type { ConfigurationEntry } from '../../../temporal/configuration-entries.js';
import { examples, jsonOption } from '../../common/options.js';
import { formatCount, printable, printJson } from '../../common/terminal.js';
import { withInventory } from '../../common/with-inventory.js';
import { warnOfMissingRoles } from './named.js';
import { readText } from './read-text.js';

const OUTCOMES = ['created', 'changed', 'unchanged', 'removed', 'left'] as const;

export function defineExport(command: Command): void {
  command
    .addHelpText('after', examples('stocktake inventory schedule export > schedules.json'))
    .action(async () => {
      const entries = await withInventory(({ configurations }) => configurations.export());
      // A failure, so that a nightly backup does not replace its last good file once Temporal has been lost.
      if (entries.length === 0) throw new PermanentError('There are no configurations to export.');
      printJson(entries);
    });
}

export function defineApply(command: Command): void {
  command
    .argument('<file>', 'the JSON that export prints, or - for standard input')
    .option('--dry-run', 'check the file and show what would change')
    .option('--remove-others', 'also remove every configuration that the file does not have')
    .option('--any-source', "accept sources that are not in this machine's stocktake.yaml")
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(
        'stocktake inventory schedule apply schedules.json --dry-run',
        'stocktake inventory schedule apply schedules.json --remove-others',
      ),
    )
    .action(apply);
}

async function apply(file: string, { json, ...options }: ApplyOptions & { json?: boolean }): Promise<void> {
  const entries = await readEntries(file).catch((error) => {
    throw new UsageError(`Cannot read ${file === '-' ? 'standard input' : file}: ${messageOf(error)}`);
  });
  const result = await withInventory(({ configurations }) => configurations.apply(entries, options));
  if (json) printJson(result.configurations);
  else printApplied(result.configurations, options);
  if (!options.dryRun) warnOfMissingRoles(result.missingRoles);
}

/**
 * Only JSON is taken, since YAML that has been cut short still parses. But YAML's parser reads it, because that
 * names the line of a mistake, and refuses a member that is given twice.
 */
async function readEntries(file: string): Promise<ConfigurationEntry[]> {
  const text = await readText(file);
  const { isCollection, parseDocument, visit } = await import('yaml');
  const document = parseDocument(text, { schema: 'json', logLevel: 'error' });
  if (!document.contents) throw new Error('it is empty.');
  if (!isCollection(document.contents) || !document.contents.flow)
    throw new Error('it is not a JSON list. Like the output of "schedule export", it must begin with [.');
  const [problem] = document.errors;
  if (!problem) {
    visit(document, {
      Scalar: (_, node) => checkValue(text, node),
      Alias: (_, node) => checkValue(text, node),
    });
    return document.toJS();
  }
  // The parser's own messages quote the file, which may be the wrong one and hold a password.
  const line = problem.linePos?.[0].line;
  if (problem.code === 'DUPLICATE_KEY') throw new Error(`line ${line} gives a member for the second time.`);
  if (problem.pos[1] >= text.trimEnd().length && !text.trimEnd().endsWith(']'))
    throw new Error(`it ends at line ${line} without its closing bracket. Has it been cut short?`);
  throw new Error(`line ${line} is not valid JSON. Look for a missing comma, quote or bracket.`);
}

/** YAML has more escapes than JSON, and joins lines, so it would quietly make another text of "logs\archive". */
function checkValue(text: string, { range }: { range?: number[] | null }): void {
  const [start = 0, end] = range ?? [];
  try {
    JSON.parse(text.slice(start, end));
  } catch {
    const line = text.slice(0, start).split('\n').length;
    throw new Error(
      `line ${line} is not valid JSON. Put each text in double quotes on one line, and write \\ as \\\\.`,
    );
  }
}

function printApplied(applied: Applied[], { dryRun }: ApplyOptions): void {
  for (const { bucket, id, outcome, members } of applied.filter(({ outcome }) => outcome !== 'unchanged'))
    console.log(
      printable(`${outcome.padEnd(7)}  ${bucket}/${id}${members ? `: ${members.join(', ')}` : ''}`),
    );
  const totals = OUTCOMES.flatMap((kind) => {
    const { length } = applied.filter(({ outcome }) => outcome === kind);
    const note = kind === 'left' ? ' (not in the file; --remove-others removes them)' : '';
    return length > 0 ? `${formatCount(length)} ${kind}${note}` : [];
  });
  console.log(`${totals.join(', ')}.${dryRun ? ' This was a dry run, so nothing was changed.' : ''}`);
}

import { InvalidArgumentError, Option } from 'commander';

export const SERVE_PORT = 8080;

export function jsonOption(): Option {
  return new Option('--json', 'print the result as JSON');
}

export function csvOption(): Option {
  return new Option('--csv', 'print the result as CSV').conflicts('json');
}

/** An option with fixed choices, taken in any letter case. */
export function choice(flags: string, description: string, choices: readonly string[]): Option {
  return new Option(flags, description).choices(choices).argParser((text) => {
    if (choices.includes(text.toLowerCase())) return text.toLowerCase();
    throw new InvalidArgumentError(`The choices are ${choices.join(', ')}.`);
  });
}

export function positiveInteger(text: string): number {
  const value = Number(text.replace(/[,_](?=\d{3})/g, ''));
  if (!Number.isSafeInteger(value) || value < 1)
    throw new InvalidArgumentError('Give a whole number above 0.');
  return value;
}

/** Parses a whole number from 1 to `limit`. */
export function upTo(limit: number): (text: string) => number {
  return (text) => {
    const value = positiveInteger(text);
    if (value > limit) throw new InvalidArgumentError(`The most is ${limit}.`);
    return value;
  };
}

export function portNumber(text: string): number {
  const port = Number(text);
  if (!Number.isInteger(port) || port < 1 || port > 65_535)
    throw new InvalidArgumentError('Give a port from 1 to 65535.');
  return port;
}

/** The text that closes a command's help. */
export function examples(...commands: string[]): string {
  return `\nExamples:\n${commands.map((command) => `  ${command}`).join('\n')}`;
}

import { expect, test } from 'vitest';
import { subquery } from '../../../../src/inventory/sources/postgres/layouts.js';

const RULE = `-- ${'-'.repeat(42)}\n`;

test.each([
  ['SELECT 1', ';'],
  ['SELECT 1', '; -- as pasted; twice\n;\r\n'],
  ['SELECT 1', "; /* it's done */"],
  ['SELECT 1 -- no semicolon;', ''],
  [`-- Live uploads only;\n${RULE}SELECT 1`, `;\n${RULE}`],
  ["SELECT 'a; --b'", ''],
  ['SELECT 1 AS "a; --b"', ''],
  ["SELECT E'''\\'; --b'", ''],
  ["SELECT $x$ '$$; --b $x$", ';'],
  ["SELECT a$b$ WHERE a LIKE'\\'", ';'],
  ['SELECT 1; SELECT 2', ''],
])('of %j + %j, only the ending is dropped', (statement, ending) => {
  expect(subquery(statement + ending)).toBe(`(\n${statement}\n) AS t`);
});

test.each([';', '; --', '/* ', "E'\\", '$a', '$a$ $b', ' '])('100,000 times %j does not hang', (piece) => {
  const statement = `${piece.repeat(100_000)}\nSELECT 1`;
  expect(subquery(statement)).toBe(`(\n${statement}\n) AS t`);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { messageJoiner } from '../../../../src/inventory/sources/postgres/copy-out.js';

function message(type, body) {
  const header = Buffer.from(`${type}    `);
  header.writeInt32BE(body.length + 4, 1);
  return Buffer.concat([header, body]);
}

function messagesIn(bytes) {
  const messages = [];
  for (let at = 0, end = 0; at < bytes.length; at = end) {
    end = at + 1 + bytes.readInt32BE(at + 1);
    messages.push([String.fromCharCode(bytes[at]), bytes.toString('hex', at + 5, end)]);
  }
  return messages;
}

/** What a reader of the protocol makes of them: it cares nothing for how data is divided. */
function meaningOf(bytes) {
  return messagesIn(bytes)
    .map(([type, body]) => (type === 'd' ? body : `<${type}${body}>`))
    .join('');
}

function joinAll(stream, cuts) {
  const edges = [0, ...cuts.map((cut) => cut % stream.length).sort((a, b) => a - b), stream.length];
  const join = messageJoiner();
  return Buffer.concat(
    edges.slice(1).map((end, index) => join(Buffer.from(stream.subarray(edges[index], end)))),
  );
}

test('joined messages mean the same, wherever the socket cuts them and whatever comes between', () => {
  const between = fc.tuple(fc.constantFrom(...'dddddddddNE'), fc.uint8Array({ maxLength: 30 }));
  const property = fc.property(
    fc.array(between, { maxLength: 25 }),
    fc.array(fc.nat(), { maxLength: 30 }),
    (middle, cuts) => {
      const all = [
        ['H', Buffer.from([1, 0, 0])],
        ...middle,
        ['c', Buffer.alloc(0)],
        ['C', Buffer.from('COPY 1\0')],
      ];
      const stream = Buffer.concat(all.map(([type, body]) => message(type, body)));
      expect(meaningOf(joinAll(stream, cuts))).toBe(meaningOf(stream));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('the rows in one chunk become one message', () => {
  const stream = Buffer.concat(['ab', 'c', 'de'].map((row) => message('d', Buffer.from(row))));
  expect(messagesIn(joinAll(stream, []))).toEqual([['d', '6162636465']]);
});

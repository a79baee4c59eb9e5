import fc from 'fast-check';
import { expect, test } from 'vitest';
import { rowExtractor } from '../../../../src/inventory/sources/postgres/copy-out.js';

function message([type, body]) {
  const header = Buffer.from(`${type}    `);
  header.writeInt32BE(body.length + 4, 1);
  return Buffer.concat([header, body]);
}

test('rows are told from other messages, wherever the socket cuts them and whatever comes between', () => {
  const between = fc.tuple(fc.constantFrom(...'ddddN'), fc.uint8Array({ minLength: 6, maxLength: 30 }));
  const property = fc.property(fc.array(between), fc.array(fc.nat(), { maxLength: 30 }), (middle, cuts) => {
    const all = [['H', Buffer.alloc(3)], ...middle, ['d', Buffer.from([255, 255])], ['c', Buffer.alloc(0)]];
    const first = all.find(([type]) => type === 'd');
    const sent = all.map((each) =>
      each === first ? ['d', Buffer.concat([Buffer.alloc(19), each[1]])] : each,
    );
    const stream = Buffer.concat(sent.map(message));
    const edges = [0, ...cuts.map((cut) => cut % stream.length).sort((a, b) => a - b), stream.length];

    const [others, visited] = [[], []];
    const takeRows = rowExtractor(
      (other) => others.push(other),
      (view, start, end) => visited.push(new Uint8Array(view.buffer, view.byteOffset).slice(start, end)),
    );
    const rows = edges.slice(1).flatMap((end, index) => takeRows(stream.subarray(edges[index], end)));
    expect(visited).toEqual(middle.filter(([type]) => type === 'd').map(([, row]) => row));
    expect(Buffer.concat(rows)).toEqual(Buffer.concat(visited));
    expect(others).toEqual(all.filter(([type]) => type !== 'd').map(message));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

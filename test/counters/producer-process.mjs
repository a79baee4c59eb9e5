// An app for the fault test. It logs the action that it was last told to, and keeps its own count of every
// event. Told "stop", it flushes and answers with that count.
import { createClient } from '../../dist/client/index.js';

const client = createClient({ onError: () => {} });
const counts = {};
let action;
let turn = 0;

const timer = setInterval(() => {
  for (let index = 0; action && index < 20; index++) {
    const user = `user${(turn++ * 7919) % 101}`;
    client.log(user, action);
    counts[`${action} ${user}`] = (counts[`${action} ${user}`] ?? 0) + 1;
  }
}, 20);

process.on('message', async (message) => {
  action = message.action;
  if (!message.stop) return;
  clearInterval(timer);
  await client.close({ timeoutMs: 300_000 });
  process.send(counts, () => process.disconnect());
});
process.on('disconnect', () => clearInterval(timer));
process.send('ready');

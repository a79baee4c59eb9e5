// An app for the fault test. It logs the action that it was last told to, and keeps its own count of every
// event. Told "stop", it flushes and answers with that count.
import { createClient } from '../../dist/client/index.js';

const USERS = 101;
const client = createClient({ onError: () => {} });
const counts = {};
let action;
let turn = 0;

function logSome(events) {
  for (let index = 0; action && index < events; index++) {
    const user = `user${(turn++ * 7919) % USERS}`;
    client.log(user, action);
    counts[`${action} ${user}`] = (counts[`${action} ${user}`] ?? 0) + 1;
  }
}

const timer = setInterval(logSome, 20, 20);

process.on('message', async (message) => {
  action = message.action;
  // Every user does every action, however soon the next message comes.
  logSome(USERS);
  if (!message.stop) return;
  clearInterval(timer);
  await client.close({ timeoutMs: 300_000 });
  process.send(counts, () => process.disconnect());
});
process.on('disconnect', () => clearInterval(timer));
process.send('ready');

import { messageOf } from '../../src/base/errors.js';
import { createClient } from '../../src/client/index.js';
import { sql } from '../support/sharded-layout.js';
import { sample } from './findings.js';
import type { Random } from './random.js';
import type { Defer } from './servers.js';
import { PATIENCE_MS, persist, repeat } from './waiting.js';
import type { World } from './world.js';

const ACTIONS = ['login', 'upload', 'download', 'share'];
/** A busy machine may hold any call up for a while, but one that waited for a server that is down takes longer. */
const LONGEST_LOG_MS = 2000;

/** Promise 4. Two apps log all the time, and a plain Map keeps the true totals. */
export function startTraffic({ servers, temporal, findings }: World, random: Random, defer: Defer) {
  const errors: string[] = [];
  const connect = () =>
    createClient({
      temporal: { address: servers.temporal.proxy.address },
      databaseUrl: servers.reporting.direct.url,
      memcached: servers.memcached.direct.address,
      onError: (error) => void errors.push(error.message),
    });
  const [reader, other] = [connect(), connect()];
  const apps = [reader, other];
  defer(() => Promise.allSettled(apps.map((app) => app.close({ timeoutMs: 0 }))));
  const expected = new Map<string, number>();
  let logged = 0;

  const stopLogging = repeat(100, () => {
    for (let event = 0; event < 50; event++) {
      const [app, user, action] = [random.pick(apps), `user${random.between(1, 500)}`, random.pick(ACTIONS)];
      const began = performance.now();
      try {
        app.log(user, action);
      } catch (error) {
        findings.violate(4, `log() threw: ${messageOf(error)}`);
      }
      const took = performance.now() - began;
      if (took > LONGEST_LOG_MS) findings.violate(4, `log() blocked for ${Math.round(took)} ms.`);
      expected.set(`${user} ${action}`, (expected.get(`${user} ${action}`) ?? 0) + 1);
      logged++;
    }
  });

  const stopReading = repeat(2000, async () => {
    const [total] = await reader.counts().catch(() => []);
    if (total && total.count > logged) findings.violate(4, 'A live query counted more than was logged.');
  });

  async function stop() {
    await Promise.all([stopLogging(), stopReading()]);
  }
  defer(stop);

  return {
    errors,
    async check() {
      await stop();
      await Promise.all(apps.map((app) => app.flush({ timeoutMs: PATIENCE_MS })));
      // Only when no intake is left can nothing more be added. Lists lag, so they must stay empty for a while.
      let quietLooks = 0;
      await persist(async () => {
        const { count } = await temporal.workflow.count(
          "WorkflowType = 'intake' AND ExecutionStatus = 'Running'",
        );
        quietLooks = count === 0 ? quietLooks + 1 : 0;
        if (quietLooks < 4) throw new Error('Intake has not ended');
      });
      const rows = await sql(
        servers.reporting.direct.url,
        "SELECT user_name || ' ' || action AS key, sum(count)::int FROM stocktake.counts GROUP BY 1",
      );
      const stored = new Map<string, number>(rows.map(({ key, sum }) => [key, sum]));
      const wrong = [...new Set([...expected.keys(), ...stored.keys()])]
        .filter((key) => stored.get(key) !== expected.get(key))
        .map((key) => `${key} is ${stored.get(key) ?? 0}, not ${expected.get(key) ?? 0}`);
      if (wrong.length > 0) findings.violate(4, `Wrong totals: ${sample(wrong)}`);
      const [total] = await reader.counts();
      if (total?.count !== logged) findings.violate(4, `A query counts ${total?.count} events of ${logged}.`);
      findings.count('events counted', logged);
    },
  };
}

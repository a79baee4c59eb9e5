import { type Batch, decodeBody } from '../batch.js';
import type { CheckedEvent } from '../event.js';
import { FactList, type Facts } from '../pages/facts.js';
import { sliceOf } from '../slices.js';
import { NameList } from './name-list.js';

/** The contents of batches, as facts whose users and actions are places in two lists of names. */
export class NamedFacts {
  readonly users = new NameList();
  readonly actions = new NameList();
  facts = new FactList();
  /** Those that were sent whole, and so may be watched. They are among the facts too. */
  readonly events: CheckedEvent[] = [];

  addBatches(batches: Batch[], sliceSeconds: number): void {
    const { users, actions, facts } = this;
    for (const batch of batches) {
      const body = decodeBody(batch);
      for (const [time, name, names, counts] of body.columns) {
        const [slice, action] = [sliceOf(time, sliceSeconds) / 1000, actions.numberOf(name)];
        for (let at = 0; at < names.length; at++)
          facts.push(slice, action, users.numberOf(names[at] as string), counts[at] as number);
      }
      for (const event of body.events) {
        const slice = sliceOf(event.time, sliceSeconds) / 1000;
        facts.push(slice, actions.numberOf(event.action), users.numberOf(event.user), event.count);
        this.events.push(event);
      }
    }
  }
}

/** Leaves out the slices that began before their user was forgotten. */
export function withoutForgotten(facts: Facts, forgottenUntil: Map<number, number>): Facts {
  if (forgottenUntil.size === 0) return facts;
  const { times, users } = facts;
  return facts.filter((at) => (times[at] as number) * 1000 > (forgottenUntil.get(users[at] as number) ?? 0));
}

/** Puts ids for places. */
export function withIds(facts: Facts, userIds: ArrayLike<number>, actionIds: ArrayLike<number>): Facts {
  return facts
    .map('users', (place) => userIds[place] as number)
    .map('actions', (place) => actionIds[place] as number);
}

import { type Batch, decodeBody } from '../batch.js';
import type { CheckedEvent } from '../event.js';
import { CellList, type Cells } from '../pages/cells.js';
import { sliceOf } from '../slices.js';
import { NameList } from './name-list.js';

/** The contents of batches, as cells whose users and actions are places in two lists of names. */
export class NamedCells {
  readonly users = new NameList();
  readonly actions = new NameList();
  cells = new CellList();
  /** Those that were sent whole, and so may be watched. They are among the cells too. */
  readonly events: CheckedEvent[] = [];

  addBatches(batches: Batch[], sliceSeconds: number): void {
    const { users, actions, cells } = this;
    for (const batch of batches) {
      const body = decodeBody(batch);
      for (const [time, name, names, counts] of body.columns) {
        const [slice, action] = [sliceOf(time, sliceSeconds) / 1000, actions.numberOf(name)];
        for (let at = 0; at < names.length; at++)
          cells.push(slice, action, users.numberOf(names[at] as string), counts[at] as number);
      }
      for (const event of body.events) {
        const slice = sliceOf(event.time, sliceSeconds) / 1000;
        cells.push(slice, actions.numberOf(event.action), users.numberOf(event.user), event.count);
        this.events.push(event);
      }
    }
  }
}

/** Leaves out the slices that began before their user was forgotten. */
export function withoutForgotten(cells: Cells, forgottenUntil: Map<number, number>): Cells {
  if (forgottenUntil.size === 0) return cells;
  const { times, users } = cells;
  return cells.filter((at) => (times[at] as number) * 1000 > (forgottenUntil.get(users[at] as number) ?? 0));
}

/** Puts ids for places. */
export function withIds(cells: Cells, userIds: ArrayLike<number>, actionIds: ArrayLike<number>): Cells {
  return cells
    .map('users', (place) => userIds[place] as number)
    .map('actions', (place) => actionIds[place] as number);
}

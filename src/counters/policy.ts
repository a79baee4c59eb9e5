import type { Name } from './event.js';

export interface Watchlist {
  users: string[];
  actions: string[];
}

export interface WatchlistChange {
  users?: Name[];
  actions?: Name[];
}

/** What the workers tell every client. */
export interface Policy extends Watchlist {
  sliceSeconds: number;
}

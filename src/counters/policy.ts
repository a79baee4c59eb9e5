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
  /** For a client that may not know who is watched: it sends every event whole. */
  keepAll?: boolean;
}

import type { Entries } from './entries.js';

/** The store's own pointer to a page: a continuation token, or a key marker and a version marker. */
export interface Bookmark {
  token: string;
  versionId?: string;
}

export interface Page {
  entries: Entries;
  /** Absent on the last page. A page can be empty and still have one. */
  next?: Bookmark;
}

/** With neither a bookmark nor a key to start after, the first page. */
export interface PageRequest {
  bookmark?: Bookmark;
  startAfter?: string;
  maxKeys?: number;
  /** If not that of the whole listing. */
  prefix?: string;
  /** With this, a folder is listed as one entry, whose key is its name and a slash. */
  delimiter?: '/';
  /** Not worth a retry. */
  once?: boolean;
}

export type ListPage<P = Page> = (request: PageRequest) => Promise<P>;

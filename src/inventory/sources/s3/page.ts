/** An object, a version or a delete marker. Values are as the store spells them, but for the ETag's quotes. */
export interface Entry {
  key: string;
  isDeleteMarker: boolean;
  versionId?: string;
  isLatest?: string;
  size?: string;
  lastModified?: string;
  eTag?: string;
  storageClass?: string;
  checksumAlgorithm?: string;
  owner?: string;
}

/** The store's own pointer to a page: a continuation token, or a key marker and a version marker. */
export interface Bookmark {
  token: string;
  versionId?: string;
}

export interface Page {
  entries: Entry[];
  /** Absent on the last page. A page can be empty and still have one. */
  next?: Bookmark;
}

/** With neither a bookmark nor a key to start after, the first page. */
export interface PageRequest {
  bookmark?: Bookmark;
  startAfter?: string;
  maxKeys?: number;
  /** Not worth a retry. */
  once?: boolean;
}

export type ListPage = (request: PageRequest) => Promise<Page>;

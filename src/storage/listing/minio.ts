// MinIO serves a listing from a cache, which a note at the end of each marker names. Without the cache, as after a
// restart or a pause of some minutes, it walks its folders for only as many objects as a page needs. For a page in
// `logs/`, it counts `logs.txt` and all of `logs-1/` among those, finds too few, and says that the listing has ended.
import type { Bookmark } from './page.js';

export const MARKER_NOTE = /\[minio_cache:[^[]*$/;
const CACHE_NAME = /(?<=\[minio_cache:v2,)id:[^[]*\]$/;

/**
 * The same place, with the note that MinIO gives when it has no cache yet. That makes it walk with no limit.
 * Undefined if the bookmark names no cache. A continuation token is a marker in Base64.
 */
export function withFreshCache(bookmark: Bookmark, allVersions: boolean): Bookmark | undefined {
  const encoding = allVersions ? 'utf8' : 'base64';
  const marker = Buffer.from(bookmark.token, encoding).toString();
  if (!CACHE_NAME.test(marker)) return undefined;
  return { ...bookmark, token: Buffer.from(marker.replace(CACHE_NAME, 'return:]')).toString(encoding) };
}

export const MAX_BODY_BYTES = 64 * 1024;
export const MAX_DEPTH = 8;
// These two are AWS's own.
export const MAX_SKEW_MINUTES = 15;
export const PAGE_SIZE = 100;

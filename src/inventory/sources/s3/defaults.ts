/** List requests in flight. At 50 ms a page that is under a tenth of the rate that AWS allows one prefix. */
export const DEFAULT_CONCURRENCY = 24;

export const DEFAULT_TURN_SECONDS = 15;

// Paths and keys as logs spell them.

/** The decoded path of `/a%20b?c` or `https://host/a%20b`. Undefined for other text, such as `*` or `host:443`. */
export function pathOf(url: string): string | undefined {
  const path = url.startsWith('/') ? url : url.replace(/^https?:\/\/[^/?#]*\/?/i, '/');
  if (!path.startsWith('/')) return undefined;
  const end = path.search(/[?#]/);
  return percentDecoded(end < 0 ? path : path.slice(0, end));
}

/** What is no escape, or not UTF-8, stays as it is written. */
export function percentDecoded(text: string): string {
  if (!text.includes('%')) return text;
  return text.replace(/(?:%[\da-f]{2})+/gi, (escapes) => {
    try {
      return decodeURIComponent(escapes);
    } catch {
      return escapes;
    }
  });
}

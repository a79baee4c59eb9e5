// PostgreSQL's text cannot hold NUL or half a surrogate pair. Each is stored as U+FFFD and four hex digits, as
// is U+FFFD itself, so that two names never become one.

export function toStored(text: string): string {
  return text.replace(
    /[\0\p{Surrogate}\ufffd]/gu,
    (unit) => `\ufffd${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function fromStored(text: string): string {
  return text.replace(/\ufffd([0-9a-f]{4})/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
}

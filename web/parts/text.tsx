// Users' own text, and times, shown so that nothing needs a mouse to be read.
import { formatMoment, localTime } from '../format.js';

const SHORT_LENGTH = 160;
const SHORT_LINES = 3;

/** Keeps both ends, since long names often differ only at one. */
export function shorten(text: string, length = SHORT_LENGTH): string {
  const characters = [...text];
  if (characters.length <= length) return text;
  return [...characters.slice(0, length / 2), '…', ...characters.slice(-length / 2)].join('');
}

/** Spaces at either end are marked, or "ann" and "ann " would look the same. */
export function Name({ text }: { text: string }) {
  const shown = shorten(text);
  const start = shown.length - shown.trimStart().length;
  const end = Math.max(start, shown.trimEnd().length);
  const marked = (spaces: string) => spaces && <span class="spaces">{spaces}</span>;
  return (
    <bdi class="name">
      {marked(shown.slice(0, start))}
      {shown.slice(start, end)}
      {marked(shown.slice(end))}
    </bdi>
  );
}

/** Text of any length, with its line breaks. A long one begins folded. */
export function LongText({ text }: { text: string }) {
  const start = [...text.split('\n', SHORT_LINES).join('\n')].slice(0, SHORT_LENGTH).join('');
  if (start === text) return <Name text={text} />;
  return (
    <details class="long-text">
      <summary>
        <bdi class="name">{start}…</bdi>
      </summary>
      <pre>{text}</pre>
    </details>
  );
}

export function Moment({ time }: { time: string }) {
  return <time dateTime={time}>{formatMoment(time)}</time>;
}

export function RelativeTime({ time }: { time: string }) {
  return (
    <>
      {localTime(time).toRelative({ rounding: 'round' })}
      <small>
        <Moment time={time} />
      </small>
    </>
  );
}

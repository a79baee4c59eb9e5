import { formatShare } from '../format.js';

export interface Ranked {
  name: string;
  href?: string;
  amount: number;
  /** The amount in words. */
  text: string;
  /** The number of a colour of the palette. */
  colour?: number | 'other';
}

/** Names with bars, and each one's share of `total`. */
export function Ranking({ items, total }: { items: Ranked[]; total: number }) {
  const largest = Math.max(1, ...items.map(({ amount }) => amount));
  return (
    <ol class="ranking">
      {items.map(({ name, href, amount, text, colour = 0 }) => (
        <li key={name} class={`colour-${colour}`}>
          <bdi class="name" title={name}>
            {href ? <a href={href}>{name}</a> : name}
          </bdi>
          <span class="bar">
            <span style={{ width: `${(100 * amount) / largest}%` }} />
          </span>
          <span class="number">{text}</span>
          <span class="number muted">{formatShare(Math.min(1, amount / (total || 1)))}</span>
        </li>
      ))}
    </ol>
  );
}

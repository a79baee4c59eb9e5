import { formatShare } from '../format.js';
import { Name } from './text.js';

export interface Ranked {
  name: string;
  href?: string;
  amount: number;
  /** The amount in words. */
  text: string;
  /** The number of a colour of the palette. */
  colour?: number | 'other';
}

/** Names on bars, and each one's share of `total`. */
export function Ranking({ items, total }: { items: Ranked[]; total: number }) {
  const largest = Math.max(1, ...items.map(({ amount }) => amount));
  return (
    <ol class="ranking">
      {items.map(({ name, href, amount, text, colour = 0 }) => (
        <li key={href ?? name}>
          <Bar name={name} href={href} colour={colour} share={amount / largest} />
          <span class="number">{text}</span>
          <span class="number muted">{formatShare(Math.min(1, amount / (total || 1)))}</span>
        </li>
      ))}
    </ol>
  );
}

/** The bar is behind the name, which so has the whole width, and wraps if that is too little. */
export function Bar({
  name,
  href,
  colour,
  share,
}: Pick<Ranked, 'name' | 'href' | 'colour'> & { share: number }) {
  const Element = href ? 'a' : 'span';
  return (
    <Element class={`bar colour-${colour}`} href={href} style={{ '--share': share }}>
      <Name text={name} />
    </Element>
  );
}

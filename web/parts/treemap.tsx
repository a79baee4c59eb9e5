import { hierarchy, treemap } from 'd3-hierarchy';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Ranked } from './ranking.js';
import { Name } from './text.js';

type Node = Partial<Ranked> & { children?: Node[] };

/** A picture of a list that stands beside it, so the keyboard and screen readers pass it by. */
export function Treemap({ items }: { items: Ranked[] }) {
  const element = useRef<HTMLDivElement>(null);
  const [[width, height], setSize] = useState([0, 0]);
  useLayoutEffect(() => {
    const box = element.current as HTMLElement;
    const observer = new ResizeObserver(() => setSize([box.clientWidth, box.clientHeight]));
    observer.observe(box);
    return () => observer.disconnect();
  }, []);
  const root = hierarchy<Node>({ children: items.filter(({ amount }) => amount > 0) }).sum(
    ({ amount = 0 }) => amount,
  );
  const tiles = treemap<Node>().size([width, height]).round(true)(root).children ?? [];
  return (
    <div ref={element} class="treemap" aria-hidden="true">
      {tiles.map(({ x0, x1, y0, y1, data: { name = '', href, text, colour } }) => {
        const Tile = href ? 'a' : 'div';
        const style = { left: `${x0}px`, top: `${y0}px`, width: `${x1 - x0}px`, height: `${y1 - y0}px` };
        return (
          <Tile
            key={name}
            class={`colour-${colour}`}
            style={style}
            href={href}
            tabIndex={-1}
            title={`${name}: ${text}`}
          >
            <span>
              <Name text={name} />
              {text}
            </span>
          </Tile>
        );
      })}
    </div>
  );
}

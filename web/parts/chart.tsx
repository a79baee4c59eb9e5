import {
  BarController,
  BarElement,
  Chart as Canvas,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
} from 'chart.js';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { go } from '../address.js';
import { type ChartData, configure, type Point } from './chart-options.js';
import { type Column, Table } from './table.js';
import { Name, shorten } from './text.js';

Canvas.register(BarController, BarElement, LineController, LineElement, PointElement, LinearScale, Tooltip);

const darkness = matchMedia('(prefers-color-scheme: dark)');

/** A canvas says nothing to a keyboard or a screen reader, so the same figures and links are in a table below it. */
export function Chart({ title, data }: { title: string; data: ChartData }) {
  const element = useRef<HTMLCanvasElement>(null);
  const chart = useRef<Canvas>();
  const [showsTable, setShowsTable] = useState(false);

  useLayoutEffect(() => {
    function draw(): void {
      const configuration = configure(data);
      if (chart.current)
        Object.assign(chart.current, { data: configuration.data, options: configuration.options }).update();
      else if (element.current) chart.current = new Canvas(element.current, configuration);
    }
    draw();
    darkness.addEventListener('change', draw);
    return () => darkness.removeEventListener('change', draw);
  }, [data]);
  useEffect(() => () => chart.current?.destroy(), []);

  /** A tap only shows the figures, as a mouse does by hovering. */
  function follow(event: PointerEvent): void {
    const [hit] = chart.current?.getElementsAtEventForMode(event, 'index', { intersect: false }, false) ?? [];
    const href = hit && data.points[hit.index]?.href;
    if (href && event.pointerType === 'mouse' && event.button === 0) go(href);
  }

  return (
    <>
      <div class={data.points.some(({ href }) => href) ? 'chart linked' : 'chart'}>
        <canvas ref={element} role="img" aria-label={title} onPointerUp={follow} />
      </div>
      <ul class="legend">
        {data.series.map(({ name, colour }) => (
          <li key={colour} class={`colour-${colour}`}>
            <Name text={name} />
          </li>
        ))}
      </ul>
      <details class="chart-table" onToggle={({ currentTarget }) => setShowsTable(currentTarget.open)}>
        <summary>Show as a table</summary>
        {showsTable && (
          <div class="scrolls">
            <Table layout="grid" rows={[...data.points.entries()].reverse()} columns={columnsOf(data)} />
          </div>
        )}
      </details>
    </>
  );
}

function columnsOf({ series, formatValue }: ChartData): Column<[number, Point]>[] {
  return [
    { name: 'Time', cell: ([, { name, href }]) => (href ? <a href={href}>{name}</a> : name) },
    ...series.map(({ name, values }) => ({
      name: shorten(name),
      isNumber: true,
      cell: ([index]: [number, Point]) => formatValue(values[index] ?? 0),
    })),
  ];
}

import {
  BarController,
  BarElement,
  Chart as Canvas,
  CategoryScale,
  type ChartConfiguration,
  Filler,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
} from 'chart.js';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Table } from './table.js';

Canvas.register(BarController, BarElement, LineController, LineElement, PointElement);
Canvas.register(CategoryScale, LinearScale, Filler, Tooltip);

/** How many colours style.css has for series. */
export const PALETTE_SIZE = 5;

export interface Series {
  name: string;
  colour: number | 'other';
  values: number[];
}

export interface ChartProps {
  title: string;
  /** Bars are stacked and evenly spaced. A line's points stand at their times. */
  type: 'bar' | 'line';
  times: number[];
  series: Series[];
  /** Which of the times may be named on the axis. By default, any. */
  isTick?(time: number): boolean;
  /** Whether the last bar is still growing. */
  isLastOpen?: boolean;
  formatTime(time: number, length: 'short' | 'long'): string;
  formatValue(value: number, length: 'short' | 'long'): string;
  /** For steps on the axis that are round in another base than ten. */
  step?: number;
}

const darkness = matchMedia('(prefers-color-scheme: dark)');

/** A canvas says nothing to a keyboard or a screen reader, so the same figures are in a table below it. */
export function Chart(props: ChartProps) {
  const { title, times, series, formatTime, formatValue } = props;
  const element = useRef<HTMLCanvasElement>(null);
  const chart = useRef<Canvas>();
  const [showsTable, setShowsTable] = useState(false);

  useLayoutEffect(() => {
    function draw(): void {
      const configuration = configure(props);
      if (chart.current)
        Object.assign(chart.current, { data: configuration.data, options: configuration.options }).update();
      else if (element.current) chart.current = new Canvas(element.current, configuration);
    }
    draw();
    darkness.addEventListener('change', draw);
    return () => darkness.removeEventListener('change', draw);
  }, [props]);
  useEffect(() => () => chart.current?.destroy(), []);

  return (
    <>
      <div class="chart">
        <canvas ref={element} role="img" aria-label={title} />
      </div>
      <ul class="legend">
        {series.map(({ name, colour }) => (
          <li key={colour} class={`colour-${colour}`}>
            <bdi class="name">{name}</bdi>
          </li>
        ))}
      </ul>
      <details onToggle={({ currentTarget }) => setShowsTable(currentTarget.open)}>
        <summary>Show as a table</summary>
        {showsTable && (
          <Table
            rows={[...times.entries()].reverse()}
            columns={[
              { name: 'Time', cell: ([, time]) => formatTime(time, 'long') },
              ...series.map(({ name, values }) => ({
                name,
                isNumber: true,
                cell: ([index]: [number, number]) => formatValue(values[index] ?? 0, 'long'),
              })),
            ]}
          />
        )}
      </details>
    </>
  );
}

function configure(props: ChartProps): ChartConfiguration {
  const { type, times, series, isLastOpen, isTick = () => true, formatTime, formatValue, step } = props;
  const style = getComputedStyle(document.body);
  const paint = (name: string): string => style.getPropertyValue(`--${name}`);
  const isBar = type === 'bar';
  const isOpen = (index: number): boolean => Boolean(isLastOpen) && index === times.length - 1;
  const ticks = { color: paint('muted'), font: { family: style.fontFamily, size: 12 } };
  return {
    type,
    data: {
      labels: times,
      datasets: series.map(({ name, colour, values }) => ({
        label: name.length > 40 ? `${name.slice(0, 39)}…` : name,
        data: values,
        borderColor: paint(`colour-${colour}`),
        backgroundColor: ({ dataIndex }: { dataIndex: number }) =>
          paint(`colour-${colour}`) + (isBar ? (isOpen(dataIndex) ? '80' : '') : '22'),
        pointBackgroundColor: paint(`colour-${colour}`),
        pointRadius: times.length > 60 ? 0 : 3,
        borderWidth: isBar ? 0 : 2,
        categoryPercentage: 0.92,
        maxBarThickness: 56,
        fill: true,
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: 'index', intersect: false },
      scales: {
        x: {
          type: isBar ? 'category' : 'linear',
          stacked: isBar,
          grid: { display: false },
          border: { color: paint('line') },
          ...(!isBar && { bounds: 'data' }),
          // On a line, the ticks are the points' own times rather than round numbers of milliseconds.
          afterBuildTicks(axis) {
            axis.ticks = times.flatMap((time, index) =>
              isTick(time) ? [{ value: isBar ? index : time }] : [],
            );
          },
          ticks: {
            ...ticks,
            maxRotation: 0,
            autoSkipPadding: 28,
            callback: (value) => formatTime(isBar ? (times[+value] as number) : +value, 'short'),
          },
        },
        y: {
          stacked: isBar,
          beginAtZero: true,
          grid: { color: paint('line'), drawTicks: false },
          border: { display: false },
          ticks: {
            ...ticks,
            padding: 8,
            precision: 0,
            maxTicksLimit: 6,
            stepSize: step,
            callback: (value) => formatValue(+value, 'short'),
          },
        },
      },
      plugins: {
        tooltip: {
          padding: 10,
          boxPadding: 4,
          filter: ({ raw }) => raw !== 0,
          callbacks: {
            title: ([item]) =>
              item
                ? formatTime(times[item.dataIndex] as number, 'long') +
                  (isOpen(item.dataIndex) ? ', so far' : '')
                : '',
            label: ({ dataset, raw }) => `${dataset.label}: ${formatValue(raw as number, 'long')}`,
          },
        },
      },
    },
  };
}

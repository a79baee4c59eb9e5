// How Chart.js is told to draw a chart.
import type { ChartConfiguration, Tick } from 'chart.js';
import { shorten } from './text.js';

/** How many colours theme.css has for series. */
export const PALETTE_SIZE = 5;

export interface Series {
  name: string;
  colour: number | 'other';
  values: number[];
}

/** A bar, or a point of a line. */
export interface Point {
  /** Bars are one unit wide. */
  x: number;
  /** In full, for the tooltip and the table. */
  name: string;
  /** Where a click leads. */
  href?: string;
  /** Whether it covers less time than the others. */
  isPart?: boolean;
}

export interface Axis {
  /** As many of these are shown as fit. */
  labels: { x: number; text: string }[];
  /** Whether each label marks where a span begins, and so stands to the right of a line. */
  marksStarts?: boolean;
}

export interface ChartData {
  /** Bars are stacked, and rise from zero. A line fills the height, so that a small change shows. */
  type: 'bar' | 'line';
  points: Point[];
  series: Series[];
  axis: Axis;
  formatValue(value: number): string;
  /** `step` is the distance between the values on the axis. */
  formatTick(value: number, step: number): string;
  /** For steps that are round in another base than ten. */
  step?: number;
}

const CHARACTER_PIXELS = 7;
const GAP_PIXELS = 28;

export function configure(data: ChartData): ChartConfiguration {
  const { type, points, series, axis, formatValue, formatTick, step } = data;
  const style = getComputedStyle(document.body);
  const paint = (name: string): string => style.getPropertyValue(`--${name}`);
  const isBar = type === 'bar';
  const ticks = { color: paint('muted'), font: { family: style.fontFamily, size: 12 } };
  const margin = isBar || points.length === 1 ? 0.5 : 0;
  const [min, max] = [(points[0]?.x ?? 0) - margin, (points.at(-1)?.x ?? 0) + margin];
  return {
    type,
    data: {
      datasets: series.map(({ name, colour, values }) => ({
        label: shorten(name, 36),
        data: points.map(({ x }, index) => ({ x, y: values[index] ?? 0 })),
        borderColor: paint(`colour-${colour}`),
        backgroundColor: points.map(({ isPart }) => paint(`colour-${colour}`) + (isPart ? '80' : '')),
        pointRadius: points.length > 60 ? 0 : 3,
        borderWidth: isBar ? 0 : 2,
        categoryPercentage: 0.92,
        maxBarThickness: axis.marksStarts ? undefined : 56,
        clip: false,
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: 'index', intersect: false },
      layout: { padding: { top: 4, right: 4 } },
      scales: {
        x: {
          type: 'linear',
          min,
          max,
          offset: false,
          stacked: isBar,
          grid: { display: axis.marksStarts ?? false, offset: false, color: paint('line') },
          border: { color: paint('line') },
          afterBuildTicks(scale) {
            scale.ticks = fittingTicks(axis, max, (max - min) / (scale.chart.width - 60));
          },
          ticks: {
            ...ticks,
            align: axis.marksStarts ? 'start' : 'center',
            autoSkip: false,
            maxRotation: 0,
            callback: (value) => axis.labels.find(({ x }) => x === value)?.text,
          },
        },
        y: {
          stacked: isBar,
          beginAtZero: isBar,
          grid: { color: paint('line'), drawTicks: false },
          border: { display: false },
          ticks: {
            ...ticks,
            padding: 8,
            precision: 0,
            maxTicksLimit: 6,
            stepSize: step,
            callback: (value, _, [first, second]) =>
              formatTick(+value, (second?.value ?? Infinity) - (first?.value ?? 0)),
          },
        },
      },
      plugins: {
        tooltip: {
          padding: 10,
          boxPadding: 4,
          filter: ({ parsed, datasetIndex }) => parsed.y !== 0 || datasetIndex === 0,
          callbacks: {
            title: ([item]) => item && points[item.dataIndex]?.name,
            label: ({ dataset, parsed }) => `${dataset.label}: ${formatValue(parsed.y ?? 0)}`,
          },
        },
      },
    },
  };
}

/** Chart.js would thin labels by their number, which fails where they are unevenly spaced. */
function fittingTicks({ labels, marksStarts }: Axis, max: number, unitsPerPixel: number): Tick[] {
  const width = Math.max(...labels.map(({ text }) => text.length)) * CHARACTER_PIXELS * unitsPerPixel;
  const room = width + GAP_PIXELS * unitsPerPixel;
  const ticks: Tick[] = [];
  for (const { x } of labels) {
    const overhangs = marksStarts && ticks.length > 0 && x + width > max;
    if (x - (ticks.at(-1)?.value ?? -Infinity) >= room && !overhangs) ticks.push({ value: x });
  }
  return ticks;
}

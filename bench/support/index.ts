export { type Bench, withBench } from './bench.js';
export { printResults, type Result, STOCKTAKE, time, timeCommand } from './measure.js';

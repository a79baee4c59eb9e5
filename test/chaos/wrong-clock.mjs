// Loaded before a program, this makes `Date` fast by the milliseconds that a file gives. Native code keeps the true time.
import { readFileSync } from 'node:fs';

const trueNow = Date.now;
let fastMs = 0;

function readSetting() {
  // The file is empty for a moment while it is rewritten.
  fastMs = Number(readFileSync(process.env.WRONG_CLOCK_FILE, 'utf8') || fastMs);
}
readSetting();
setInterval(readSetting, 200).unref();

Date.now = () => trueNow() + fastMs;
globalThis.Date = new Proxy(Date, {
  construct: (target, args, kind) => Reflect.construct(target, args.length > 0 ? args : [Date.now()], kind),
});

import { Heading } from '../parts/layout.js';
import { Configurations } from './configurations.js';
import { Jobs } from './jobs.js';
import type { JobKind } from './run.js';

/** All configurations and jobs of one kind. */
export function ListPage({ title, kind }: { title: string; kind: JobKind }) {
  return (
    <>
      <Heading title={title} />
      <Configurations kind={kind} />
      <Jobs filter={{ kind }} />
    </>
  );
}

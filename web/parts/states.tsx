// What a page says when it has no figures, or figures that cannot be fully trusted.
import type { ComponentChildren } from 'preact';
import { useRef } from 'preact/hooks';
import type { Answer } from '../api.js';
import { formatMoment } from '../format.js';

/**
 * Shows the data, under whatever is wrong with it. While other data is on its way, the last view stays, faded, but not
 * for so long that it could be taken for the answer.
 */
export function Loaded<T>({ answer, children }: { answer: Answer<T>; children(data: T): ComponentChildren }) {
  const { data, error, isPartial, isLate, isReading } = answer;
  const isPending = data === undefined && !error;
  const view = useRef<ComponentChildren>();
  if (!isPending) view.current = data !== undefined && children(data);
  else if (!view.current || isLate || isReading)
    view.current = <div class="loading" role="status" aria-label="Loading" />;
  return (
    <>
      <Failure answer={answer} />
      {isReading && (
        <Notice>The server is reading the report. A large one takes minutes, the first time.</Notice>
      )}
      {isPartial && (
        <Notice tone="warn">
          These figures are incomplete. The server could not read all of memcached, so the latest counts may
          be missing.
        </Notice>
      )}
      <div class="loaded" aria-busy={isPending || undefined}>
        {view.current}
      </div>
    </>
  );
}

function Failure({ answer: { error, isLate, time, retry } }: { answer: Answer<unknown> }) {
  if (!error && !isLate) return null;
  return (
    <Notice tone={error ? 'bad' : 'warn'}>
      <span>
        {error ?? 'The server is slow to answer.'} {time && `What you see is from ${formatMoment(time)}.`}
      </span>
      <button type="button" onClick={retry}>
        Try again
      </button>
    </Notice>
  );
}

/** For a card that is refreshed. `isDelayed` says that what happens now does not reach the server. */
export function Liveness({ answer, isDelayed }: { answer: Answer<unknown>; isDelayed?: boolean }) {
  const { data, error, isLate, isPartial } = answer;
  if (data === undefined) return null;
  const fault = error || isLate ? 'Out of date' : isPartial ? 'Incomplete' : isDelayed && 'Delayed';
  return <span class={fault ? 'badge warn' : 'badge live'}>{fault || 'Live'}</span>;
}

export function Notice({ tone, children }: { tone?: 'warn' | 'bad'; children: ComponentChildren }) {
  return (
    <div class={`notice ${tone ?? 'plain'}`} role={tone ? 'alert' : 'note'}>
      {children}
    </div>
  );
}

interface EmptyProps {
  title: string;
  /** What to type next. The children lead up to it. */
  command?: string;
  children?: ComponentChildren;
}

export function Empty({ title, command, children }: EmptyProps) {
  return (
    <div class="empty">
      <h3>{title}</h3>
      <p>{children}</p>
      {command && <pre>{command}</pre>}
    </div>
  );
}

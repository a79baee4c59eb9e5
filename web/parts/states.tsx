import type { ComponentChildren } from 'preact';
import type { Answer } from '../api.js';

/** Shows the data, or that it is on its way. After a failed refresh the last data stays, under the error. */
export function Loaded<T>({ answer, children }: { answer: Answer<T>; children(data: T): ComponentChildren }) {
  const { data, error } = answer;
  return (
    <>
      {error && <Problem>{error}</Problem>}
      {data !== undefined && children(data)}
      {data === undefined && !error && (
        <div class="loading" role="status" aria-busy="true" aria-label="Loading" />
      )}
    </>
  );
}

function Problem({ children }: { children: ComponentChildren }) {
  return (
    <p class="problem" role="alert">
      {children}
    </p>
  );
}

export function Empty({
  title,
  command,
  children,
}: {
  title: string;
  command: string;
  children: ComponentChildren;
}) {
  return (
    <div class="empty">
      <h3>{title}</h3>
      <p>{children}</p>
      <pre>{command}</pre>
    </div>
  );
}

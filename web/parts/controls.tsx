// Each choice is a URL.
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { go } from '../address.js';
import { formatCount } from '../format.js';
import type { Link } from './layout.js';

interface ChoiceProps {
  label: string;
  choices: (Link & { isChosen: boolean })[];
}

export function Segments({ label, choices }: ChoiceProps) {
  return (
    <nav class="segments" aria-label={label}>
      {choices.map(({ name, href, isChosen }) => (
        <a key={name} href={href} aria-current={isChosen || undefined}>
          {name}
        </a>
      ))}
    </nav>
  );
}

export function Select({ label, choices }: ChoiceProps) {
  return (
    <label class="select">
      <span>{label}</span>
      <select
        aria-label={label}
        autocomplete="off"
        value={choices.find(({ isChosen }) => isChosen)?.href}
        onChange={({ currentTarget }) => go(currentTarget.value)}
      >
        {choices.map(({ name, href }) => (
          <option key={name} value={href}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}

interface PagerProps {
  offset: number;
  size: number;
  /** The length of the list, or as much of it as is known: more than `offset + size` if it goes on. */
  length: number;
  isLengthKnown?: boolean;
  hrefAt(offset: number | undefined): string;
}

export function Pager({ offset, size, length, isLengthKnown, hrefAt }: PagerProps) {
  const end = Math.min(offset + size, length);
  if (offset === 0 && end === length) return null;
  if (offset >= length)
    return (
      <nav class="pager" aria-label="Pages">
        The list ends before this page. <a href={hrefAt(undefined)}>Go to its start</a>
      </nav>
    );
  return (
    <nav class="pager" aria-label="Pages">
      {formatCount(offset + 1)}–{formatCount(end)}
      {(isLengthKnown || end === length) && ` of ${formatCount(length)}`}
      {offset > 0 && <a href={hrefAt(offset > size ? offset - size : undefined)}>Previous</a>}
      {end < length && <a href={hrefAt(end)}>Next</a>}
    </nav>
  );
}

interface FormButtonProps {
  label: ComponentChildren;
  title: string;
  /** The URL that the form's values lead to. What it throws is shown in the form. */
  hrefOf(values: Record<string, string>): string;
  /** The form's fields. */
  children(): ComponentChildren;
}

/** A button that opens a form. The form is made anew each time, so it always begins with the page's values. */
export function FormButton({ label, title, hrefOf, children }: FormButtonProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [isOpen, setOpen] = useState(false);
  const [problem, setProblem] = useState<string>();
  useLayoutEffect(() => {
    setProblem(undefined);
    if (isOpen) dialog.current?.showModal();
  }, [isOpen]);
  const close = (): void => dialog.current?.close();

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    try {
      go(hrefOf(Object.fromEntries(new FormData(event.target as HTMLFormElement)) as Record<string, string>));
      close();
    } catch (error) {
      setProblem((error as Error).message);
    }
  }

  return (
    <>
      <button type="button" aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {label}
      </button>
      <dialog ref={dialog} class="card" aria-label={title} closedby="any" onClose={() => setOpen(false)}>
        {isOpen && (
          <form onSubmit={submit}>
            <h2>{title}</h2>
            {children()}
            {problem && (
              <p class="notice bad" role="alert">
                {problem}
              </p>
            )}
            <div class="controls">
              <button type="button" onClick={close}>
                Cancel
              </button>
              <button type="submit">Apply</button>
            </div>
          </form>
        )}
      </dialog>
    </>
  );
}

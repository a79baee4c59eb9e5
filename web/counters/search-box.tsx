import { useState } from 'preact/hooks';
import { go, parameters } from '../address.js';
import { type Get, useLoaded } from '../api.js';
import type { Link } from '../parts/layout.js';
import { Name } from '../parts/text.js';
import { countersHref } from './range.js';
import { findNames } from './search-page.js';

const SUGGESTIONS_A_KIND = 5;
/** Each search reads every name, so none is sent while the keys follow each other faster than this. */
const PAUSE_MS = 120;

type Suggestion = Link & { kind: string };

/** A combobox, as the ARIA Authoring Practices describe it. The focus stays in the field. */
export function SearchBox() {
  const [text, setText] = useState(parameters.q ?? '');
  const [isOpen, setOpen] = useState(false);
  const [active, setActive] = useState(-1);
  const wanted = isOpen ? text : '';
  const { data: suggestions = [], time, error, isPartial } = useLoaded(wanted, (get) => suggest(get, wanted));

  function onKeyDown(event: KeyboardEvent): void {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step && (event.key !== 'Escape' || !isOpen)) return;
    event.preventDefault();
    setOpen(Boolean(step));
    setActive(step ? Math.max(-1, Math.min(active + step, suggestions.length - 1)) : -1);
  }

  function onSubmit(event: SubmitEvent): void {
    event.preventDefault();
    setOpen(false);
    go(suggestions[active]?.href ?? countersHref({ q: text }));
  }

  return (
    <search>
      <form onSubmit={onSubmit}>
        <span class="icon magnifier" />
        <input
          type="search"
          role="combobox"
          aria-label="Search users and actions"
          aria-autocomplete="list"
          aria-controls="suggestions"
          aria-expanded={suggestions.length > 0}
          aria-activedescendant={suggestions[active] && `suggestion-${active}`}
          placeholder="Search users and actions"
          autocomplete="off"
          autocapitalize="none"
          spellcheck={false}
          required
          value={text}
          onInput={({ currentTarget }) => {
            setText(currentTarget.value);
            setOpen(true);
            setActive(-1);
          }}
          onKeyDown={onKeyDown}
          onBlur={() => setOpen(false)}
        />
      </form>
      <div class="suggestions card" hidden={!wanted || !(time || error)}>
        {/* A press must not take the focus, which would close the list before the click. */}
        <div
          id="suggestions"
          role="listbox"
          aria-label="Suggestions"
          onMouseDown={(event) => event.preventDefault()}
        >
          {suggestions.map(({ name, kind, href }, index) => (
            <a
              key={href}
              id={`suggestion-${index}`}
              href={href}
              role="option"
              aria-selected={index === active}
              tabIndex={-1}
            >
              <Name text={name} /> <small>{kind}</small>
            </a>
          ))}
        </div>
        <p role="status">
          {error ??
            (isPartial
              ? 'The newest names may be missing.'
              : suggestions.length === 0 && 'No user or action has this in their name.')}
        </p>
      </div>
    </search>
  );
}

async function suggest(get: Get, text: string): Promise<Suggestion[]> {
  if (!text) return [];
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  const found = await findNames(get, text, SUGGESTIONS_A_KIND);
  const suggestions = found.map(
    ({ kind, name }): Suggestion => ({ kind, name, href: countersHref({ [kind]: name }) }),
  );
  const actionPrefix = text.trim();
  if (found.filter(({ kind, name }) => kind === 'action' && name.startsWith(actionPrefix)).length > 1)
    suggestions.push({
      kind: 'all such actions',
      name: `${actionPrefix}…`,
      href: countersHref({ actionPrefix }),
    });
  return suggestions;
}

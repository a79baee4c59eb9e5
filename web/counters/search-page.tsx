import type { FoundName } from '../../src/counters/query/types.js';
import { NAME_KINDS, type NameKind } from '../../src/counters/query/types.js';
import { absolute } from '../address.js';
import { type Get, useLoaded } from '../api.js';
import { Card, Heading } from '../parts/layout.js';
import { Loaded } from '../parts/states.js';
import { Name } from '../parts/text.js';
import { filter } from './overview.js';
import { countersHref } from './range.js';

const MOST_RESULTS = 50;

/** Spaces around what was typed or pasted are no part of it, unless there is nothing else. */
export function findNames(get: Get, text: string, limit: number): Promise<FoundName[]> {
  return get('v1/names', { containing: text.trim() || text, limit });
}

/** Goes straight to the user or action if the text is the name of only one. */
export function SearchPage({ text }: { text: string }) {
  const results = useLoaded(text, async (get) => {
    const found = await findNames(get, text, MOST_RESULTS + 1);
    const [only, another] =
      [text, text.trim()]
        .map((wanted) => found.filter(({ name }) => name === wanted))
        .find((exact) => exact.length > 0) ?? [];
    if (only && !another) location.replace(absolute(countersHref({ [only.kind]: only.name })));
    return found;
  });
  return (
    <>
      <Heading title={text} kind="Search" parents={[{ name: 'Counters', href: countersHref() }]} />
      <Loaded answer={results}>
        {(found) => (
          <div class="columns">
            {NAME_KINDS.map((kind) => (
              <Results key={kind} kind={kind} found={found.filter((one) => one.kind === kind)} />
            ))}
          </div>
        )}
      </Loaded>
    </>
  );
}

function Results({ kind, found }: { kind: NameKind; found: FoundName[] }) {
  const note = found.length > MOST_RESULTS && `The closest ${MOST_RESULTS}`;
  return (
    <Card title={kind === 'user' ? 'Users' : 'Actions'} note={note}>
      {found.length === 0 && <p class="muted">No {kind} has this in their name.</p>}
      <NameLinks found={found.slice(0, MOST_RESULTS)} />
    </Card>
  );
}

/** For a page with no counts, whose name may be mistyped. */
export function SimilarNames({ kind, name }: { kind: NameKind; name: string }) {
  const { data = [] } = useLoaded(name, (get) => findNames(get, name, 5));
  const others = data.filter((one) => one.kind === kind && one.name !== name);
  return others.length === 0 ? null : (
    <div class="similar">
      Did you mean <NameLinks found={others} />
    </div>
  );
}

function NameLinks({ found }: { found: FoundName[] }) {
  return (
    <ul class="names">
      {found.map(({ kind, name }) => (
        <li key={name}>
          <a href={countersHref({ ...filter(), [kind]: name })}>
            <Name text={name} />
          </a>
        </li>
      ))}
    </ul>
  );
}

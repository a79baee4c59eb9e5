import { render } from 'preact';
import { pageHref, parameters, useAddress } from './address.js';
import { CountersPage } from './counters/page.js';
import { SearchBox } from './counters/search-box.js';
import { SearchPage } from './counters/search-page.js';
import { BucketPage } from './inventory/bucket.js';
import { ListPage } from './inventory/page.js';
import { ReconciliationPage } from './reconciliations/page.js';

const SECTIONS = [
  { name: 'Counters', path: '', Page: Counters },
  { name: 'Inventory', path: 'inventory', Page: Inventory },
  { name: 'Reconciliations', path: 'reconciliations', Page: Reconciliations },
] as const;

const section = SECTIONS.find(({ path }) => path === location.pathname.split('/').at(-1)) ?? SECTIONS[0];

function App() {
  useAddress();
  return (
    <>
      <a class="skip" href="#content">
        Skip to the content
      </a>
      <header class="top">
        <a class="brand" href={pageHref('./')}>
          <img src="icon.svg" alt="" width="26" height="26" />
          <span>Stocktake</span>
        </a>
        <nav class="sections" aria-label="Sections">
          {SECTIONS.map(({ name, path }) => (
            <a
              key={name}
              href={pageHref(`./${path}`)}
              aria-current={name === section.name ? 'page' : undefined}
            >
              {name}
            </a>
          ))}
        </nav>
        <SearchBox />
      </header>
      <main id="content">
        <section.Page />
      </main>
    </>
  );
}

function Counters() {
  return parameters.q ? <SearchPage text={parameters.q} /> : <CountersPage />;
}

function Inventory() {
  return parameters.bucket ? <BucketPage /> : <ListPage title="Inventory" kind="inventory" />;
}

function Reconciliations() {
  return parameters.bucket ? <ReconciliationPage /> : <ListPage title="Reconciliations" kind="reconcile" />;
}

render(<App />, document.body);

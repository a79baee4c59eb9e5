import { render } from 'preact';
import { parameters } from './api.js';
import { CountersPage } from './counters/page.js';
import { BucketPage } from './inventory/bucket.js';
import { InventoryPage } from './inventory/page.js';

const isInventory = location.pathname.endsWith('/inventory');

/** Every view is a URL and every move a link, so there is no router and no state to keep. */
function App() {
  return (
    <>
      <a class="skip" href="#content">
        Skip to the content
      </a>
      <header class="top">
        <a class="brand" href="./">
          <img src="icon.svg" alt="" width="26" height="26" />
          Stocktake
        </a>
        <nav aria-label="Sections">
          <a href="./" aria-current={isInventory ? undefined : 'page'}>
            Counters
          </a>
          <a href="inventory" aria-current={isInventory ? 'page' : undefined}>
            Inventory
          </a>
        </nav>
      </header>
      <main id="content">
        <Page />
      </main>
    </>
  );
}

function Page() {
  const { bucket, id = 'default' } = parameters;
  if (!isInventory) return <CountersPage />;
  return bucket ? <BucketPage bucket={bucket} id={id} /> : <InventoryPage />;
}

render(<App />, document.body);

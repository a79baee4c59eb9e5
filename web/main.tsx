import { render } from 'preact';
import type { ServerInfo } from '../src/server/schemas.js';
import { useApi } from './api.js';
import { CountersPage } from './counters/page.js';
import { Loaded } from './parts/states.js';

const isInventory = location.pathname.endsWith('/inventory');

/** Every view is a URL and every move a link, so there is no router and no state to keep. */
function App() {
  const info = useApi<ServerInfo>('v1/info');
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
        <Loaded answer={info}>{(data) => <CountersPage info={data} />}</Loaded>
      </main>
    </>
  );
}

render(<App />, document.body);

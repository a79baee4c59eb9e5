// Every view is a URL and every move a link. The URL is the only state that the dashboard keeps.
import { useEffect, useState } from 'preact/hooks';

export type Query = Record<string, string | number | undefined>;

/** These say what a page is about. A link that keeps them changes the page in place, and any other loads a new one. */
const SUBJECT = ['user', 'action', 'actionPrefix', 'q', 'bucket', 'id', 'destination'];

/** The page's own query string. */
export let parameters = readParameters();

function readParameters(): Record<string, string | undefined> {
  return Object.fromEntries([...new URLSearchParams(location.search)].filter(([, value]) => value !== ''));
}

export function href(path: string, query: Query = {}): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value !== undefined) search.set(name, `${value}`);
  return search.size > 0 ? `${path}?${search}` : path;
}

/** Another page, in the same time zone. */
export function pageHref(path: string, query?: Query): string {
  return href(path, { ...query, tz: parameters.tz });
}

/** This page, with some parameters changed. */
export function changedHref(changes: Query): string {
  return href(location.pathname, { ...parameters, ...changes });
}

/** A position in a list. Whatever is not a whole number is the list's start. */
export function offsetParameter(name: string): number {
  const text = parameters[name] ?? '';
  return /^\d{1,9}$/.test(text) ? Number(text) : 0;
}

/** Against `location`, which has no user name or password even if the address bar had. */
export function absolute(path: string): URL {
  return new URL(path, location.origin + location.pathname);
}

export function go(path: string): void {
  const url = absolute(path);
  if (!isThisPage(url)) {
    location.assign(url);
    return;
  }
  // Without the origin, since history refuses a URL whose user name differs from the page's.
  history.pushState(null, '', url.pathname + url.search);
  dispatchEvent(new PopStateEvent('popstate'));
}

function isThisPage({ origin, pathname, searchParams }: URL): boolean {
  return (
    origin + pathname === location.origin + location.pathname &&
    SUBJECT.every((name) => (searchParams.get(name) || undefined) === parameters[name])
  );
}

/** Renders its caller again whenever the URL changes. */
export function useAddress(): void {
  const [, setSearch] = useState(location.search);
  useEffect(() => {
    addEventListener('popstate', () => {
      parameters = readParameters();
      setSearch(location.search);
    });
    addEventListener('click', (event) => {
      const link = (event.target as Element).closest('a');
      const opensElsewhere = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
      if (!link || link.hash || opensElsewhere || !isThisPage(new URL(link.href))) return;
      event.preventDefault();
      go(link.pathname + link.search);
    });
  }, []);
}

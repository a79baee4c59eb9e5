import type { ComponentChildren } from 'preact';
import { useEffect } from 'preact/hooks';
import { LongText, Name, shorten } from './text.js';

export interface Link {
  name: string;
  href: string;
}

interface HeadingProps {
  title: string;
  /** What kind of thing the title names. */
  kind?: string;
  /** The pages above this one, from the top. */
  parents?: Link[];
  note?: ComponentChildren;
  /** The page's controls. */
  children?: ComponentChildren;
}

export function Heading({ title, kind, parents, note, children }: HeadingProps) {
  useEffect(() => {
    document.title = `${shorten(title)} · Stocktake`;
  }, [title]);
  return (
    <div class="heading">
      <div>
        {parents && (
          <nav class="trail" aria-label="Pages above this one">
            {parents.map(({ name, href }) => (
              <a key={href} href={href}>
                <Name text={name} />
              </a>
            ))}
            <span>{kind}</span>
          </nav>
        )}
        <h1 tabIndex={-1}>
          <Name text={title} />
        </h1>
        {shorten(title) !== title && <LongText text={title} />}
        {note && <p class="muted">{note}</p>}
      </div>
      {children && <div class="controls">{children}</div>}
    </div>
  );
}

interface CardProps {
  title: string;
  /** Stands beside the title. */
  note?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, note, children }: CardProps) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div class="controls muted">{note}</div>
      </header>
      {children}
    </section>
  );
}

export interface Figure {
  name: string;
  value: string;
  note?: ComponentChildren;
}

export function Figures({ figures }: { figures: Figure[] }) {
  return (
    <dl class="figures">
      {figures.map(({ name, value, note }) => (
        <div key={name} class="card">
          <dt>{name}</dt>
          <dd class="value">{value}</dd>
          <dd class="muted">{note}</dd>
        </div>
      ))}
    </dl>
  );
}

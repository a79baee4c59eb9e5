import type { ComponentChildren } from 'preact';
import { useEffect } from 'preact/hooks';

interface HeadingProps {
  title: string;
  /** The page above this one. */
  parent?: { name: string; href: string };
  children?: ComponentChildren;
}

export function Heading({ title, parent, children }: HeadingProps) {
  useEffect(() => {
    document.title = `${title} · Stocktake`;
  }, [title]);
  return (
    <div class="heading">
      <div>
        {parent && (
          <a class="parent" href={parent.href}>
            ← {parent.name}
          </a>
        )}
        <h1>
          <bdi>{title}</bdi>
        </h1>
      </div>
      {children}
    </div>
  );
}

export function Card({
  title,
  note,
  children,
}: {
  title: string;
  note?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span class="muted">{note}</span>
      </header>
      {children}
    </section>
  );
}

export interface Figure {
  name: string;
  value: string;
  note?: string;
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

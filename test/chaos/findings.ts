/**
 * One of the promises in docs/architecture.md; that of reconcile's lists, of folder indexes or of `Keep`; or the
 * unwritten one, that work goes on and ends.
 */
export type Broken = 1 | 2 | 3 | 4 | 5 | 'lists' | 'indexes' | 'Keep' | 'progress';

export type Findings = ReturnType<typeof createFindings>;

/** What a campaign has seen so far. */
export function createFindings(print: (line: string) => void) {
  const violations: { broken: Broken; message: string }[] = [];
  const figures: Record<string, number> = {};
  return {
    print,
    violations,
    figures,
    violate(broken: Broken, message: string) {
      if (violations.some((earlier) => earlier.message === message)) return;
      violations.push({ broken, message });
      print(`VIOLATION of ${typeof broken === 'string' ? broken : `promise ${broken}`}: ${message}`);
    },
    count(figure: string, amount = 1) {
      figures[figure] = (figures[figure] ?? 0) + amount;
    },
    peak(figure: string, value: number) {
      figures[figure] = Math.max(figures[figure] ?? 0, Math.round(value));
    },
  };
}

/** A count and the first few, for a message. */
export function sample(items: string[]) {
  return `${items.length} (${items.slice(0, 3).join(', ')})`;
}

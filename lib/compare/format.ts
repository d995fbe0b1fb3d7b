// Figures in words, for the terminal and the pages alike.

export interface Table {
  header: string[];
  rows: (string | number)[][];
}

export const byName = new Intl.Collator('en', { numeric: true }).compare;

export const figure = (value: number): string => value.toLocaleString('en-US', { maximumFractionDigits: 2 });

/** With no more digits than a reader can use. */
export function brief(value: number): string {
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString('en-US', digits);
}

export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function percent(share: number): string {
  const digits = share < 0.095 ? 1 : 0;
  return `${(100 * share).toLocaleString('en-US', { maximumFractionDigits: digits })}%`;
}

export function money(value: number, currency = '', isRough = false): string {
  const digits = value >= 1000 ? 0 : 2;
  const exact = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  const rough = { notation: 'compact', maximumSignificantDigits: 3 } as const;
  const amount = value.toLocaleString('en-US', isRough && value >= 100_000 ? rough : exact);
  return /^[A-Z]{3}$/.test(currency) ? `${amount} ${currency}` : currency + amount;
}

export function duration(seconds: number): string {
  const units = [
    [2 * 86_400, 86_400, 'days'],
    [3600, 3600, 'h'],
    [60, 60, 'min'],
  ] as const;
  const [, size, unit] = units.find(([from]) => seconds >= from) ?? [0, 1, 's'];
  return `${(seconds / size).toLocaleString('en-US', { maximumFractionDigits: 1 })} ${unit}`;
}

export function resourceLabel(name: string): string {
  if (name === 'cpu') return 'CPU';
  return name === 'memory' ? 'Memory' : name;
}

/** `a, b and c`, or `a, b, c and 4 more`. */
export function listed(items: string[], most = 3): string {
  const shown = items.length > most ? [...items.slice(0, most), `${figure(items.length - most)} more`] : items;
  return shown.length > 1 ? `${shown.slice(0, -1).join(', ')} and ${shown.at(-1)}` : (shown[0] ?? '');
}

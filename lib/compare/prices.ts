import { SyncError } from '../base/errors.ts';
import { unreadablePath } from '../base/files.ts';
import { readText } from '../base/text.ts';
import { INSTANCE_TYPE, instanceTypeOf } from './node-traits.ts';
import { type PriceEntry, priceEntries } from './price-file.ts';

export interface Prices {
  file: string;
  /** By instance type in lower case: Azure writes one type in several ways. */
  hourly: Map<string, number>;
  /** The sign or code that the file's prices carry, if any. */
  currency?: string;
}

const CURRENCY = String.raw`[A-Z]{0,2}\p{Sc}|[A-Z]{3}`;
const PRICE = new RegExp(
  String.raw`^(${CURRENCY})?\s*(\d+(?:[.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?\s*(${CURRENCY})?\s*(?:(?:/|per )\s*(?:h|hr|hour)|hourly)?$`,
  'u',
);
/** A spreadsheet's ways to say that it has no price. */
const NO_PRICE = /^(|-|n\/?a|#n\/a|null|~|unavailable)$/i;
/** 1,234 is about one in Berlin, and over a thousand in Boston. */
const EITHER_WAY = /^[1-9]\d{0,2},\d{3}$/;

export async function loadPrices(file: string): Promise<Prices> {
  const text = await readText(file).catch((error) => Promise.reject(unreadablePath(file, error)));
  const problem = ({ line }: PriceEntry, cause: string, remedy: string) =>
    new SyncError({ object: `${file}:${line}`, cause, remedy });
  const given = priceEntries(file, text).filter(({ price }) => !NO_PRICE.test(price));
  const entries = given.map((entry) => {
    const [, before, digits, exponent = '', after] = PRICE.exec(entry.price) ?? [];
    if (digits) return { ...entry, digits, exponent, currency: before ?? after };
    throw problem(entry, `the price of ${entry.type} is not a number of 0 or more`, 'write it like 0.192');
  });
  const hasDecimalCommas = entries.some(({ digits }) => digits.includes(',') && !EITHER_WAY.test(digits));
  const currency = entries.find((entry) => entry.currency)?.currency;
  const hourly = new Map<string, number>();
  for (const entry of entries) {
    const { type, digits } = entry;
    if (EITHER_WAY.test(hasDecimalCommas ? digits.replace(/[.,]/, (it) => (it === '.' ? ',' : '.')) : digits)) {
      const remedy = 'write every price with a decimal point and no separator of thousands';
      throw problem(entry, `the price of ${type}, ${digits}, can be read in two ways`, remedy);
    }
    if (entry.currency && entry.currency !== currency)
      throw problem(
        entry,
        `the price of ${type} is in ${entry.currency}, and others are in ${currency}`,
        'use one currency',
      );
    const price = Number(digits.replace(',', '.') + entry.exponent);
    if (!Number.isFinite(price)) throw problem(entry, `the price of ${type} is too large`, 'write it like 0.192');
    if ((hourly.get(type.toLowerCase()) ?? price) !== price)
      throw problem(entry, `${type} has two different prices`, 'keep one, such as that of your region');
    hourly.set(type.toLowerCase(), price);
  }
  if (hourly.size > 0) return { file, hourly, currency };
  throw new SyncError({ object: file, cause: 'it holds no price', remedy: 'write lines like "m5.xlarge: 0.192"' });
}

/** Stops a run whose prices fit none of its Nodes. A type that no Pod comes to use needs no price. */
export function requirePrices({ file, hourly }: Prices, nodeLabels: Iterable<Record<string, string>>): void {
  const types = [...new Set([...nodeLabels].flatMap((labels) => instanceTypeOf(labels) ?? []))];
  if (types.some((type) => hourly.has(type.toLowerCase()))) return;
  if (types.length === 0)
    throw new SyncError({
      object: file,
      cause: `no Node has the label ${INSTANCE_TYPE}`,
      remedy: 'leave out --prices',
    });
  const remedy = `add ${types.slice(0, 10).join(', ')}${types.length > 10 ? ' and the others' : ''}`;
  throw new SyncError({ object: file, cause: "it has a price for none of the Nodes' instance types", remedy });
}

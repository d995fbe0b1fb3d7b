import { type Info, parse } from 'csv-parse/sync';
import { isMap, isScalar, isSeq, LineCounter, type Node, parseDocument } from 'yaml';
import { SyncError } from '../base/errors.ts';
import { slipNear } from '../base/yaml-slips.ts';

// Finds the instance types and their prices in a map, a list of records, or a table.

export interface PriceEntry {
  type: string;
  price: string;
  line: number;
}

interface Row {
  cells: string[];
  line: number;
}

const FORMS = 'write lines like "m5.xlarge: 0.192", or a CSV file with the columns "instance type" and "hourly price"';
const TYPE_COLUMNS = [/(instance|machine|node|vm).?(type|size)|api.?name/i, /type|instance|machine|sku|name/i];
const PRICE_COLUMN = /price|cost|rate|hour|demand|usd|eur\b|\p{Sc}/iu;
const SUM_ROW = /^((sub|grand )?totals?|sum|average)\b/i;
const HOURLY = /hour|\bhr?\b/i;
const NOT_HOURLY = /month|year|annual|week|day|daily|minute|second/i;

export function priceEntries(file: string, text: string): PriceEntry[] {
  if (text.includes('\0')) {
    const remedy = 'save it as CSV, YAML or JSON';
    throw new SyncError({ object: file, cause: 'it is not a text file', remedy });
  }
  // A pipe has no extension to go by.
  const looksLikeYaml = /\.(ya?ml|json)$/i.test(file) || /^\s*([[{]|- |[^\s,;#]+:(\s|$))/m.test(text);
  return looksLikeYaml && !/\.[ct]sv$/i.test(file)
    ? fromYaml(file, text.replace(/\r\n?/g, '\n'))
    : fromTable(file, rowsOf(file, text));
}

function fromYaml(file: string, text: string): PriceEntry[] {
  const lineCounter = new LineCounter();
  // Every scalar stays text, so that a type named 1e3 or a price of 0,192 arrives as it was typed.
  const { contents, errors } = parseDocument(text, { schema: 'failsafe', uniqueKeys: false, lineCounter });
  const lineOf = (node: unknown): number => lineCounter.linePos((node as Node | null)?.range?.[0] ?? 0).line;
  const problem = (line: number, cause: string) => new SyncError({ object: `${file}:${line}`, cause, remedy: FORMS });
  if (errors[0]) {
    const near = errors[0].linePos?.[0].line ?? 1;
    const { line, ...slip } = slipNear(text, near) ?? {
      line: near,
      cause: 'this is not valid YAML or JSON',
      remedy: FORMS,
    };
    throw new SyncError({ object: `${file}:${line}`, ...slip });
  }
  const textOf = (node: unknown): string => {
    if (node === null || isScalar(node)) return String(node?.value ?? '').trim();
    throw problem(lineOf(node), 'a price must be one number');
  };

  const only = isMap(contents) && contents.items.length === 1 ? contents.items[0] : undefined;
  const body = only && /price/i.test(textOf(only.key)) ? only.value : contents;
  if (body === null) return [];
  if (isMap(body))
    return body.items.map(({ key, value }) => ({ type: textOf(key), price: textOf(value), line: lineOf(key) }));
  if (!isSeq(body)) throw problem(lineOf(body), 'it does not map instance types to prices');
  return body.items.flatMap((item) => {
    const line = lineOf(item);
    if (!isMap(item)) throw problem(line, 'this entry has no instance type and price');
    const [header = [], cells = []] = (['key', 'value'] as const).map((part) =>
      item.items.map((it) => textOf(it[part])),
    );
    if (header.length === 1) return { type: header[0] ?? '', price: cells[0] ?? '', line };
    return fromTable(file, [
      { cells: header, line },
      { cells, line },
    ]);
  });
}

function rowsOf(file: string, text: string): Row[] {
  // Where a comma is the decimal sign, a spreadsheet parts its cells with semicolons.
  const lines = text.split(/[\r\n]+/);
  const linesWith = (sign: string): number => lines.filter((line) => line.includes(sign)).length;
  const [delimiter] = ['\t', ';', ',', '|'].filter(linesWith).sort((a, b) => linesWith(b) - linesWith(a));
  if (!delimiter)
    return text
      .split(/\r\n?|\n/)
      .map((line, index) => ({ cells: line.replace(/#.*/, '').trim().split(/\s+/), line: index + 1 }));
  try {
    const records = parse(text, {
      delimiter,
      record_delimiter: ['\r\n', '\n', '\r'],
      comment: '#',
      comment_no_infix: true,
      relax_column_count: true,
      relax_quotes: true,
      trim: true,
      info: true,
    }) as unknown as { record: string[]; info: Info }[];
    return records.map(({ record, info }) => ({ cells: record.map((cell) => cell.trim()), line: info.lines }));
  } catch (error) {
    const object = `${file}:${(error as Partial<Info>).lines ?? 1}`;
    throw new SyncError({ object, cause: 'this is not valid CSV', remedy: 'check its quotation marks' });
  }
}

function fromTable(file: string, all: Row[]): PriceEntry[] {
  const problem = (row: Row, cause: string, remedy = FORMS) =>
    new SyncError({ object: `${file}:${row.line}`, cause, remedy });
  const filled = ({ cells }: Row): number[] => cells.flatMap((cell, column) => (cell ? [column] : []));
  // A row of one cell is a title, a note, or a type without a price.
  const rows = all.filter((row) => filled(row).length > 1 && !/^sep=/.test(row.cells[0] ?? ''));
  const header = rows.find(({ cells }) => columnsIn(cells));
  const first = header ?? rows[0];
  if (!first) return [];
  const { type, prices } = columnsIn(first.cells) ?? { type: filled(first)[0] ?? 0, prices: filled(first).slice(1) };
  const [price = 0, second] = prices;
  if (second !== undefined && !header)
    throw problem(first, 'it has more than two columns, and no header that names them');
  if (second !== undefined) {
    const names = prices.map((column) => `"${first.cells[column]}"`).join(' and ');
    throw problem(first, `${names} could each be the price`, 'keep one of these columns');
  }
  if (header && NOT_HOURLY.test(header.cells[price] ?? '') && !HOURLY.test(header.cells[price] ?? ''))
    throw problem(header, `"${header.cells[price]}" is not a price for an hour`, 'give hourly prices');

  const hasHeader = header !== undefined || !/\d/.test(first.cells[price] ?? '');
  const body = rows
    .slice(rows.indexOf(first) + Number(hasHeader))
    .filter(({ cells }) => cells.join() !== header?.cells.join() && !SUM_ROW.test(cells[type] ?? ''));
  return body.flatMap((row) => {
    // Otherwise 0,192 without quotation marks would cost 0.
    if ((filled(row).at(-1) ?? 0) > (filled(first).at(-1) ?? 0))
      throw problem(row, 'this row has more cells than the first', 'write prices with a decimal point');
    return row.cells[type] ? { type: row.cells[type], price: row.cells[price] ?? '', line: row.line } : [];
  });
}

/** The columns that a header names. Undefined for a row that is no header. */
function columnsIn(cells: string[]): { type: number; prices: number[] } | undefined {
  const matching = (pattern: RegExp): number[] =>
    cells.flatMap((cell, column) => (pattern.test(cell) && !/\d[.,]\d/.test(cell) ? [column] : []));
  const priced = matching(PRICE_COLUMN);
  const type = TYPE_COLUMNS.flatMap(matching).find((column) => !priced.includes(column));
  if (type === undefined || priced.length === 0) return undefined;
  const hourly = priced.filter((column) => !NOT_HOURLY.test(cells[column] ?? ''));
  return { type, prices: hourly.length > 0 ? hourly : priced.slice(0, 1) };
}

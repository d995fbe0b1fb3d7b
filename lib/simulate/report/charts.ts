import { iso } from '../../base/clock.ts';
import { html, type Markup } from '../../compare/markup.ts';

// A chart's lines stretch with the page, and its labels are HTML, so they stay readable at any width.

/** The plot's own units. */
const [WIDTH, HEIGHT] = [960, 200];
const HOVER_STRIPS = 48;
const COLOURS = 6;

/** Column 0 is the recording. */
export const colourOf = (column: number): string => `c${column === 0 ? 0 : ((column - 1) % COLOURS) + 1}`;

export interface Line {
  name: string;
  column: number;
  /** In equal steps over the chart's width. A line ends where its values do. */
  values: number[];
  /** The lowest and the highest run. */
  band?: [number[], number[]];
  /** What the legend says of it. */
  remark?: string;
}

export interface Axis {
  steps: number;
  /** `at` is a share of the width. */
  ticks: { at: number; label: string }[];
  labelAt(share: number): string;
  /** Where the recording ends, if lines go on past it. */
  recordingEnds?: number;
}

export interface Chart {
  title: string;
  unit?: string;
  lines: Line[];
  axis: Axis;
  show(value: number): string;
  /** The top of the scale is at least this. */
  atLeast?: number;
  isCount?: boolean;
  className?: string;
}

/** Round numbers from 0 to `most` or just past it. */
export function roundTicks(most: number, isCount = false): number[] {
  const rough = (most || 1) / (isCount ? 5 : 4);
  const power = 10 ** Math.floor(Math.log10(rough));
  const multiples = isCount && power < 10 ? [1, 2, 5, 10] : [1, 2, 2.5, 5, 10];
  const step = Math.max((multiples.find((it) => it * power >= rough * 0.999) ?? 10) * power, isCount ? 1 : 0);
  return Array.from({ length: Math.ceil((most || 1) / step - 1e-9) + 1 }, (_, index) => index * step);
}

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((it) => [it * 1000, it * MINUTE]),
  ...[1, 2, 3, 6, 12].map((it) => it * HOUR),
  ...[1, 2, 4, 7, 14, 28, 56, 112].map((it) => it * DAY),
].sort((a, b) => a - b);

export function timeAxis(start: number, end: number, last: number, steps: number): Axis {
  const span = last - start;
  const step = TIME_STEPS.find((it) => span / it <= 7) ?? span / 6;
  const day = (time: number) =>
    new Date(time).toLocaleDateString('en-US', { month: 'short', day: 'numeric', timeZone: 'UTC' });
  const labelOf = (time: number): string =>
    step >= DAY || (time % DAY === 0 && span >= DAY) ? day(time) : iso(time).slice(11, step < MINUTE ? 19 : 16);
  const ticks = [];
  const unit = Math.min(step, DAY);
  for (let time = Math.ceil(start / unit) * unit; time <= last; time += step)
    ticks.push({ at: (time - start) / span, label: labelOf(time) });
  return {
    steps,
    ticks,
    labelAt: (share) =>
      `${iso(start + share * span)
        .slice(0, 19)
        .replace('T', ' ')} UTC`,
    recordingEnds: last - end > span / 100 ? (end - start) / span : undefined,
  };
}

/** Puts values that cover `share` of an axis onto its steps, and keeps the highest of those that meet in one. */
export function ontoAxis(values: number[], share: number, steps: number): number[] {
  const length = Math.max(Math.round(steps * share), 1);
  const each = values.length / length;
  return Array.from({ length }, (_, i) => Math.max(...values.slice(Math.floor(i * each), Math.ceil((i + 1) * each))));
}

export function lineChart({ title, unit, lines, axis, show, atLeast = 0, isCount, className = '' }: Chart): Markup {
  const ticks = roundTicks(Math.max(atLeast, ...lines.flatMap(({ values, band }) => band?.[1] ?? values)), isCount);
  const top = ticks.at(-1) ?? 1;
  const [xOf, yOf] = [(step: number) => (WIDTH * step) / axis.steps, (value: number) => HEIGHT * (1 - value / top)];
  const points = (values: number[]): Markup[] => {
    // Square steps are exact, but at every step of a busy line they blur it.
    const isBusy = values.filter((value, i) => value !== values[i + 1]).length > 80;
    if (isBusy) return values.map((value, i) => html`${xOf(i + 0.5)},${yOf(value)} `);
    return values.flatMap((value, i) => [
      ...(value === values[i - 1] ? [] : [html`${xOf(i)},${yOf(value)} `]),
      ...(value === values[i + 1] ? [] : [html`${xOf(i + 1)},${yOf(value)} `]),
    ]);
  };
  const areas = lines.map(({ column, values, band }) => {
    const [low, high] = column === 0 ? [values.map(() => 0), values] : (band ?? []);
    return low && high
      ? html`<polygon class="area ${colourOf(column)}" points="${points(high)}${points(low).reverse()}"/>`
      : false;
  });
  const strips = Math.min(HOVER_STRIPS, axis.steps);
  const hovers = Array.from({ length: strips }, (_, i) => {
    const [from, to] = [Math.floor((i * axis.steps) / strips), Math.ceil(((i + 1) * axis.steps) / strips)];
    const parts = lines.map(
      ({ name, values }) => from < values.length && html`\n${name}: ${show(Math.max(...values.slice(from, to)))}`,
    );
    return html`<rect x="${(WIDTH * i) / strips}" width="${WIDTH / strips}" height="${HEIGHT}"><title>${axis.labelAt(i / strips)}${parts}</title></rect>`;
  });
  const ends = axis.recordingEnds;
  return html`<figure class="card ${className}"><figcaption>${title}${unit ? html` <small>${unit}</small>` : false}</figcaption>
<ul class="legend">${lines.map(({ name, column, remark }) => html`<li><i class="${colourOf(column)}"></i>${name} <span class="soft">${remark ?? ''}</span></li>`)}</ul>
<div class="plot"><svg viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${title}">
${ticks.map((tick) => html`<line x2="${WIDTH}" y1="${yOf(tick)}" y2="${yOf(tick)}"/>`)}${areas}
${ends !== undefined && html`<line class="ends" x1="${WIDTH * ends}" x2="${WIDTH * ends}" y2="${HEIGHT}"/>`}
${lines.map(({ column, values }) => html`<polyline class="line ${colourOf(column)}" points="${points(values)}"/>`)}${hovers}</svg>
${ticks.map((tick) => html`<span class="y" style="bottom:${(100 * tick) / top}%">${tick >= 10_000 ? `${tick / 1000}k` : show(tick)}</span>`)}
${axis.ticks.map(({ at, label }, i) => html`<span class="x${i % 2 ? ' minor' : ''}" style="left:${100 * at}%">${label}</span>`)}
${ends !== undefined && html`<span class="end" style="left:${100 * Math.max(ends, 0.2)}%">recording ends</span>`}</div></figure>\n`;
}

/** A bar of `value`, with a stroke over the range of the runs. */
export function bar(column: number, most: number, value: number, [min, max] = [value, value]): Markup {
  const share = (amount: number): number => (100 * amount) / (most || 1);
  const range = max > min && html`<hr style="left:${share(min)}%;width:${share(max - min)}%">`;
  return html`<div class="bar ${colourOf(column)}"><div style="width:${share(value)}%"></div>${range}</div>`;
}

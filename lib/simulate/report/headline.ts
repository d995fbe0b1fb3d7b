import type { Figures } from '../../compare/figures.ts';
import { brief, counted, duration, figure, listed, money, percent } from '../../compare/format.ts';
import { middleRun } from './column.ts';
import { backlogOf, fallsBehind, LEFT_OUT, medianOf, signAgainst } from './metrics.ts';

export interface Contender {
  name: string;
  /** With `fit`, the runs at the number of Nodes that was found. */
  runs: Figures[];
  /** `nodes` is null if no number is enough. `recorded` is how many Nodes the selector matches in the input. */
  fit?: { selector: string; nodes: number | null; recorded: number };
  /** It failed a limit, or has no sound verdict. */
  isRuledOut?: boolean;
}

/** What makes one candidate better than another, in order. Nothing makes up for Pods that do not run. */
const RANKING = [
  LEFT_OUT,
  'cost',
  'node-hours',
  'nodes',
  'hourly-cost',
  'time-to-schedule',
  'preemptions',
  'partial-gangs',
];

function rank(first: Contender, second: Contender): number {
  const nodesOf = ({ fit }: Contender): number => fit?.nodes ?? Number.MAX_SAFE_INTEGER;
  const signs = RANKING.map((metric) => signAgainst(metric, first.runs, second.runs));
  const backlog = Number(fallsBehind(first.runs, second.runs)) - Number(fallsBehind(second.runs, first.runs));
  return nodesOf(first) - nodesOf(second) || signs[0] || backlog || (signs.find(Boolean) ?? 0);
}

/** How runs differ from the recording beyond the noise, as what follows the candidate's name in a sentence. */
function differences({ runs, fit }: Contender, recorded: Figures, currency?: string): string | undefined {
  const changed = (metric: string) => {
    const [sign, value, base] = [
      signAgainst(metric, runs, [recorded]),
      medianOf(metric, runs),
      medianOf(metric, [recorded]),
    ];
    const by = Math.abs(value - base);
    return sign === 0 ? undefined : { isWorse: sign > 0, value, base, by, share: base > 0 ? percent(by / base) : '' };
  };
  const [out, nodes, hours, wait] = [LEFT_OUT, 'nodes', 'node-hours', 'time-to-schedule'].map(changed);
  const [preemptions, gangs] = ['preemptions', 'partial-gangs'].map(changed);
  const isSnapshot = recorded.start === recorded.end;
  const cost = changed(isSnapshot ? 'hourly-cost' : 'cost');
  const against = ({ value, base }: { value: number; base: number }, show = brief) =>
    `(${show(value)} against ${show(base)})`;

  if (fit?.nodes === null) return `fits the load on no number of Nodes like ${fit.selector}`;
  if (out?.isWorse) {
    // It would mislead to praise the few Nodes of a cluster that drops its load.
    return `leaves ${counted(out.value, 'Pod')} without a Node, against ${out.base === 0 ? 'none' : figure(out.base)} as recorded`;
  }
  const pool = fit && `${counted(fit.nodes, 'Node')} like ${fit.selector} (the input has ${figure(fit.recorded)})`;
  const backlog = backlogOf(runs, recorded);
  if (fallsBehind(runs, [recorded]))
    return `${pool ? `runs every Pod on ${pool}, but ` : ''}falls behind the load: ${backlog}`;
  const clauses = [
    pool && { isWorse: false, text: `fits the load on ${pool}` },
    out && { ...out, text: `places ${counted(out.by, 'more Pod')}` },
    nodes &&
      !fit && {
        ...nodes,
        text: `needs ${counted(nodes.by, nodes.isWorse ? 'more Node' : 'fewer Node')}${isSnapshot ? '' : ' at the peak'} ${against(nodes)}`,
      },
    cost && {
      ...cost,
      text: `costs ${cost.share} ${cost.isWorse ? 'more' : 'less'} ${against(cost, (it) => money(it, currency, true) + (isSnapshot ? '/h' : ''))}`,
    },
    hours && !cost && { ...hours, text: `uses ${hours.share} ${hours.isWorse ? 'more' : 'fewer'} node-hours` },
    wait && {
      ...wait,
      text: `${wait.isWorse ? 'raises' : 'cuts'} the p99 wait from ${duration(wait.base)} to ${duration(wait.value)}`,
    },
    backlog && { isWorse: true, text: `keeps a Pod waiting for ${duration(medianOf('wait-max', runs))}` },
    preemptions?.isWorse && { ...preemptions, text: `makes ${counted(preemptions.by, 'more preemption')}` },
    gangs?.isWorse && { ...gangs, text: `places ${counted(gangs.value, 'gang')} only in part` },
  ].flatMap((clause) => clause || []);
  const [gains, losses] = [false, true].map((worse) =>
    listed(
      clauses.filter(({ isWorse }) => isWorse === worse).map(({ text }) => text.replace('  ', ' ')),
      Infinity,
    ),
  );
  return [gains, losses].filter(Boolean).join(', but ') || undefined;
}

const recordingOf = ({ start, end }: Figures): string => (start === end ? 'the cluster as it is' : 'the recording');

function unansweredIn({ runs }: Contender): number {
  return Math.max(...runs.map(({ outcomes }) => outcomes.unanswered));
}

function sentence(name: string, contender: Contender, recorded: Figures, currency?: string): string {
  const unanswered = unansweredIn(contender);
  if (unanswered > 0)
    return `${name} got no answer from a scheduler for ${counted(unanswered, 'Pod')}, so its figures are of part of the load`;
  if (contender.runs.every(({ pods, unplaced }) => pods + unplaced === 0)) return `${name} was handed no Pod to place`;
  const found = differences(contender, recorded, currency);
  const left = medianOf(LEFT_OUT, contender.runs);
  const rest =
    left > 0 && !found?.startsWith('leaves')
      ? `; ${counted(left, 'Pod')} still ${left === 1 ? 'gets' : 'get'} no Node`
      : '';
  const same = `shows no difference beyond the noise from ${recordingOf(recorded)}`;
  const alone = `needs ${counted(medianOf('nodes', contender.runs), 'Node')} at the peak`;
  return `${name} ${found ?? (recorded.unlocated > 0 ? alone : same)}${rest}`;
}

export function findingOf(contender: Contender, recorded: Figures, currency?: string): string {
  return `${sentence(contender.name, contender, recorded, currency)}.`;
}

/** The answer in a sentence: how the best candidate differs from the recording, and whether it stands out at all. */
export function headlineOf(contenders: Contender[], recorded: Figures, currency?: string): string {
  const allowed = contenders.filter(({ isRuledOut }) => !isRuledOut);
  const field = allowed.length > 0 ? allowed : contenders;
  const best = field.reduce((leader, next) => (rank(next, leader) < 0 ? next : leader));
  const level = field.filter((it) => it === best || rank(it, best) === 0);
  const names = listed(
    level.map(({ name }) => name),
    Infinity,
  );
  const rival = contenders.find((it) => !level.includes(it));
  // Without the recording's Nodes to compare with, the answer is how the candidates differ.
  if (recorded.unlocated > 0 && rival && level.length === 1 && !backlogOf(best.runs, recorded)) {
    const against = middleRun(rival.runs);
    return `Compared with ${rival.name}, ${sentence(best.name, best, against, currency).replace(' as recorded', '')}.`;
  }
  const found = level.map((it) => differences(it, recorded, currency));
  const isPlain =
    unansweredIn(best) === 0 && medianOf(LEFT_OUT, best.runs) === 0 && best.runs.some(({ pods }) => pods > 0);
  if (level.length > 1 && isPlain && recorded.unlocated === 0 && found.every((it) => it === undefined))
    return `${names} show no difference beyond the noise, from each other or from ${recordingOf(recorded)}.`;
  const subject = level.length > 1 && new Set(found).size === 1 ? 'each' : best.name;
  const answer = sentence(subject, best, recorded, currency);
  if (level.length > 1) return `${names} show no difference beyond the noise from each other, and ${answer}.`;
  const isComparison =
    /^(places|needs|costs|uses|raises|cuts|makes) /.test(found[0] ?? '') && answer.includes(`${found[0]}`);
  return `${isComparison ? `Compared with ${recordingOf(recorded)}, ` : ''}${answer}.`;
}

/** Otherwise a reader would put the effect of a what-if down to the scheduler. */
export function underWhatIfs(headline: string, whatIfs: string[] = []): string {
  const opening = listed(whatIfs, Infinity).replace(/^./, (first) => first.toUpperCase());
  return opening ? `${opening}, ${headline.replace(/^Compared/, 'compared')}` : headline;
}

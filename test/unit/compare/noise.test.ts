import { expect, test } from 'vitest';
import { judge, parseThresholds } from '../../../lib/compare/thresholds.ts';
import { seeded } from './ledgers.ts';

const fails = (limit: string, runs: number[], reference: number, mayBeOneOff = false) =>
  judge(parseThresholds([limit], 'simulate')[0], { runs, mayBeOneOff }, reference).failed;

test.each([
  ['runs that agree have no noise', 'nodes>+0', [11, 11, 11], 10, true],
  ['a run at the reference shows that it is within reach', 'nodes>+0', [10, 12, 12], 10, false],
  ['a difference like that between the runs is noise', 'nodes>+0', [11, 12, 13], 10, false],
  ['a larger one is not', 'nodes>+0', [15, 16, 17], 10, true],
  ['the noise is not added to what is allowed', 'nodes>+50%', [15, 16, 17], 10, true],
  ['a real difference may be allowed', 'nodes>+6', [15, 16, 17], 10, false],
  ['wild runs do not hide a collapse', 'unplaced>+0', [50, 80, 110], 1, true],
  ['any is more than none', 'unplaced>+0', [1, 1, 4], 0, true],
  ['runs that lie close by chance still have 2% of noise', 'cost>+0', [101, 101, 101.1], 100, false],
  ['one run is allowed 5%', 'cost>+0', [104], 100, false],
  ['and no more', 'cost>+0', [106], 100, true],
  ['every run must keep an absolute limit', 'unplaced>0', [0, 0, 1], 0, true],
])('%s', (_, limit, runs, reference, failed) => expect(fails(limit, runs, reference)).toBe(failed));

test.each([3, 5, 10])(
  'with %d runs, the same scheduler fails a limit about once in twenty times at most, and a worse one nearly always',
  (count) => {
    const random = seeded(count);
    const draw = (mean: number) => mean + Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
    const shareFailing = (mean: number, step: number) => {
      const one = (around: number) => Math.round(draw(around) / step) * step;
      const trial = () =>
        fails(
          'nodes>+0',
          Array.from({ length: count }, () => one(mean)),
          one(100),
          step > 0.1,
        );
      return Array.from({ length: 2000 }, trial).filter(Boolean).length / 2000;
    };
    expect(shareFailing(100, 0.001)).toBeLessThan(0.065);
    expect(shareFailing(100, 1)).toBeLessThan(0.065);
    expect(shareFailing(107, 1)).toBeGreaterThan(0.9);
  },
);

test('takes the names of the table and of --json', () => {
  const metrics = parseThresholds(
    ['peakNodes>1,nodeHours>1,waitSeconds.p99>1,waitSeconds.max>1,unplaced>1'],
    'simulate',
  );
  expect(metrics.map(({ metric }) => metric)).toEqual([
    'nodes',
    'node-hours',
    'time-to-schedule',
    'wait-max',
    'unschedulable',
  ]);
  expect(() => parseThresholds(['cost>1'], 'compare')).toThrow('no such metric');
});

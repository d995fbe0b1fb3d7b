import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { measure } from '../../../lib/compare/figures.ts';
import { parseThresholds } from '../../../lib/compare/thresholds.ts';
import { renderSimulationPage } from '../../../lib/simulate/report/page.ts';
import { buildSimulationReport, type Simulation } from '../../../lib/simulate/report/report.ts';
import { findBrowser } from '../../local/index.ts';
import { busyLedger, ledgerOf, ledgerPod, nodeSpan, PRICES } from '../../unit/compare/ledgers.ts';
import { saved } from '../record/helpers.ts';

let browser: Browser;
beforeAll(async () => {
  browser = await chromium.launch({ executablePath: findBrowser(), args: ['--disable-gpu', '--disable-quic'] });
});
afterAll(() => browser?.close());

async function show(simulation: Simulation) {
  const text = renderSimulationPage(buildSimulationReport(simulation));
  const url = pathToFileURL(saved(text, 'report.html')).href;
  const page = await browser.newPage({ offline: true });
  const trouble: string[] = [];
  page.on('request', (request) => request.url() !== url && trouble.push(request.url()));
  page.on('console', (message) => trouble.push(message.text()));
  await page.goto(url);
  return { page, trouble, text };
}

test.each([
  [5, 100, 24],
  [1500, 6000, 3600],
  [60, 140, 0],
])(
  'shows %d Nodes and %d Pods over %d hours at every width, with nothing cut off and no request',
  async (nodes, pods, hours) => {
    const run = (packs: boolean, seed: number) =>
      measure(busyLedger({ nodes, pods, hours, packs, seed }), { prices: PRICES });
    const candidates = [false, true].map((packs) => ({
      name: packs ? 'most-allocated' : 'default',
      runs: [run(packs, 2), run(packs, 3)],
    }));
    const { page, trouble, text } = await show({
      input: { name: 'prod.jsonl.gz', kind: 'recording' },
      settings: [['Placement', 'reschedule']],
      prices: PRICES,
      thresholds: parseThresholds(['nodes>+0'], 'simulate'),
      recorded: run(false, 1),
      candidates,
    });
    const peak = Math.max(...candidates[1].runs.map(({ peakNodes }) => peakNodes));
    expect(await page.locator('#tiles li').nth(2).locator('b').innerText()).toBe(peak.toLocaleString('en-US'));
    expect(await page.locator('figure').first().locator('polyline').count()).toBe(3);
    expect(await page.locator('#groups').innerText()).toMatch(/training.*g5\.12xlarge.*eu-west-1a/s);
    expect(text).not.toMatch(/NaN|undefined|Infinity/);
    expect(text.length).toBeLessThan(400_000);

    for (const [width, media] of [
      [1200, 'screen'],
      [400, 'screen'],
      [690, 'print'],
    ] as const) {
      await page.setViewportSize({ width, height: 800 });
      await page.emulateMedia({ media });
      const folder = process.env.KUBE_SYNCER_SCREENSHOTS;
      if (folder) await page.screenshot({ path: join(folder, `simulate-${nodes}-${width}.png`), fullPage: true });
      const tooWide = await page.evaluate(() =>
        [document.documentElement, ...document.querySelectorAll('.card')]
          // On a phone, a table of long figures scrolls within its card.
          .filter((it) => it.scrollWidth > it.clientWidth + 1 && !(innerWidth < 500 && it.matches('.scrolls')))
          .map((it) => it.textContent.slice(0, 40)),
      );
      expect(tooWide, `at ${width}`).toEqual([]);
    }
    expect(trouble).toEqual([]);
  },
);

test('keeps text from a cluster as text', async () => {
  const text = `</title></svg></style></td>"'><b id="made">&amp;</b>`;
  const amounts = { cpu: 1, [`x/${text}`]: 1 };
  const pods = [ledgerPod('p', [['n', 0]], { amounts }), ledgerPod(text, [], { reason: text, gang: { name: text } })];
  const run = measure(ledgerOf(1, [nodeSpan('n', { pool: text, type: text, zone: text, ...amounts })], pods));
  const { page, trouble } = await show({
    input: { name: text, kind: 'recording' },
    settings: [[text, text]],
    notes: [text],
    thresholds: [],
    recorded: run,
    candidates: [{ name: text, runs: [run], fit: { selector: text, nodes: 1, recorded: 1 } }],
  });
  expect(await page.locator('#made').count()).toBe(0);
  for (const part of ['h1', '#tiles', '#charts', '#groups', '#unplaced', '#figures', '#about'])
    expect(await page.locator(part).textContent()).toContain(text);
  expect(trouble).toEqual([]);
});

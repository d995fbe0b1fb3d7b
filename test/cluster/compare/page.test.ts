import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { sourceLayout } from '../../../lib/compare/layout.ts';
import { renderPage } from '../../../lib/compare/page.ts';
import { buildReport } from '../../../lib/compare/report.ts';
import { findBrowser, type Json, node } from '../../local/index.ts';
import { copy, layoutOf } from '../../unit/compare/layouts.ts';
import { saved } from '../record/helpers.ts';

/** Spread over every node in the source, and packed onto three fifths of them in the target. */
function cluster(size: number) {
  const nameOf = (index: number) => `ip-10-0-${index}-17.eu-west-1.compute.internal`;
  const nodes = Array.from({ length: size }, (_, i) =>
    node(nameOf(i), { metadata: { labels: { 'topology.kubernetes.io/zone': `zone-${i % 3}` } } }),
  );
  const pods = Array.from({ length: size * 3 }, (_, i) =>
    copy(`p${i}`, {
      from: nameOf(i % size),
      on: nameOf(Math.floor(i / 5)),
      cpu: `${900 + ((i * i) % 701)}m`,
      memory: `${1 + ((i * i) % 7)}Gi`,
    }),
  );
  return [...nodes, ...pods, copy('huge', { why: '0/5 nodes are available: 5 Insufficient cpu.' })];
}

describe('in Chromium', () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: findBrowser(), args: ['--disable-gpu', '--disable-quic'] });
  });
  afterAll(() => browser?.close());

  async function show(objects: Json[], width = 1200) {
    const target = await layoutOf(objects);
    const url = pathToFileURL(saved(renderPage(buildReport(sourceLayout(target), target), []), 'report.html')).href;
    const page = await browser.newPage({ viewport: { width, height: 800 }, offline: true });
    const trouble: string[] = [];
    page.on('request', (request) => request.url() !== url && trouble.push(request.url()));
    page.on('console', (message) => trouble.push(message.text()));
    await page.goto(url);
    return { page, trouble };
  }

  test.each([
    [5, 1200, 'rect.candidate', 10],
    [5, 400, 'rect.candidate', 10],
    [1000, 1200, 'path.candidate', 2],
  ])('shows %d nodes at a width of %d, with nothing cut off and no request', async (size, width, marks, markCount) => {
    const { page, trouble } = await show(cluster(size), width);
    const folder = process.env.KUBE_SYNCER_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `compare-${size}-${width}.png`), fullPage: true });

    expect(await page.locator('#summary').innerText()).toContain(`${size * 0.6} of ${size.toLocaleString('en-US')}`);
    expect(await page.locator(marks).count()).toBe(markCount);
    expect(await page.locator('#nodes tbody tr').count()).toBe(size);
    const layout = await page.evaluate(() => ({
      overflows: document.documentElement.scrollWidth > innerWidth,
      screens: document.documentElement.scrollHeight / innerHeight,
      clipped: [...document.querySelectorAll('figure svg :is(text, rect, path)')].filter((mark) => {
        const [box, frame] = [mark.getBoundingClientRect(), mark.closest('svg').getBoundingClientRect()];
        return box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom + 1;
      }).length,
    }));
    expect(layout).toMatchObject({ overflows: false, clipped: 0 });
    expect(layout.screens).toBeLessThan(3);
    expect(trouble).toEqual([]);
  });

  test('keeps text from a cluster as text', async () => {
    const text = `</title></svg></td>"'><b id="made">&amp;</b>`;
    const zoned = node('n', { metadata: { labels: { 'topology.kubernetes.io/zone': text } } });
    const { page, trouble } = await show([
      zoned,
      node(text),
      copy('a', { from: text, on: 'n', owner: text }),
      copy('b', { why: text }),
    ]);
    expect(await page.locator('#made').count()).toBe(0);
    for (const part of ['#decisions', '#zones', '#nodes', '#differences', 'figure >> nth=0']) {
      expect(await page.locator(part).textContent()).toContain(text);
    }
    expect(trouble).toEqual([]);
  });
});

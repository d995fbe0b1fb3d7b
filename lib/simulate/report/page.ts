import { html } from '../../compare/markup.ts';
import type { SimulationReport } from './report.ts';

export function renderSimulationPage(report: SimulationReport): string {
  return html`<!doctype html><meta charset="utf-8"><h1>${report.headline}</h1>`.text;
}

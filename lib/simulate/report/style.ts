import { html } from '../../compare/markup.ts';

// The candidates' colours stay apart for colour-blind readers, and their dashes on paper.
export const style = html`
:root { --ink: #182230; --soft: #566274; --rule: #e1e5eb; --card: #fff; --page: #f5f6f8; --good: #17754a; --bad: #b92d2d;
  --warn: #946200; color-scheme: light dark; print-color-adjust: exact; }
.c0 { --c: #8b96a6; } .c1 { --c: #2468c6; } .c2 { --c: #e0730b; } .c3 { --c: #8a4fc9; } .c4 { --c: #0d9488; }
.c5 { --c: #cf3f84; } .c6 { --c: #8a7a12; }
@media screen and (prefers-color-scheme: dark) {
  :root { --ink: #e7ebf1; --soft: #a3aebd; --rule: #323b48; --card: #1a2029; --page: #11151b; --good: #5ecf97; --bad: #f58a8a;
    --warn: #e7b84e; }
  .c1 { --c: #6aa5f5; } .c2 { --c: #f59a3c; } .c3 { --c: #b78cf0; }
}
* { box-sizing: border-box; }
body { max-width: 1120px; margin: 0 auto; padding: 36px 24px; font: 15px/1.45 system-ui, sans-serif; color: var(--ink);
  background: var(--page); overflow-wrap: anywhere; }
h1 { margin: 6px 0 10px; font-size: 26px; line-height: 1.28; font-weight: 650; letter-spacing: -.01em; }
h2 { margin: 32px 0 2px; font-size: 19px; } h3, figcaption { margin: 0 0 8px; font-size: 14px; font-weight: 600; }
p, ul, dl, dd, figure { margin: 0; } ul { padding: 0; list-style: none; } b { font-weight: 600; }
small, .soft, dt { color: var(--soft); font-weight: 400; } small { font-size: 12px; } section > p { font-size: 14px; }
.card { min-width: 0; padding: 14px 18px; border: 1px solid var(--rule); border-radius: 8px; background: var(--card); }
.grid { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 12px; margin-top: 12px; }
.wide { grid-column: 1 / -1; } .scrolls { overflow-x: auto; }
.better, .passed { color: var(--good); } .worse, .failed { color: var(--bad); } .unsound { color: var(--warn); }
.badge { margin-right: 8px; padding: 1px 9px; border: 1px solid; border-radius: 12px; font-size: 13px; white-space: nowrap; }
.note { margin-top: 10px; padding-block: 8px; border-left: 4px solid var(--warn); font-size: 14px; }
i { display: inline-block; width: .7em; height: .7em; margin-right: .45em; border-radius: 2px; background: var(--c); }
.tiles { grid-template-columns: repeat(4, minmax(0, 1fr)); margin-top: 20px; }
.tiles li { margin-top: 7px; font-size: 13px; } .tiles p { display: flex; gap: 6px; align-items: baseline; }
.tiles p span { flex: 1; } .tiles b { font-size: 16px; } .tiles :is(b, em) { white-space: nowrap; }
.tiles .bar { flex: 1; } .tiles li > div { display: flex; gap: 6px; align-items: center; height: 11px; }
.tiles em { width: 3.7em; text-align: right; font-size: 12px; font-style: normal; font-weight: 600; }
.bar { position: relative; height: 7px; margin-top: 2px; border-radius: 2px; background: var(--page); }
.bar div { height: 100%; border-radius: 2px; background: var(--c); }
.bar hr { position: absolute; top: 3px; margin: 0; border: 0; border-top: 1.5px solid var(--ink); }
.findings > li + li { margin-top: 8px; } .findings ul { display: flex; flex-wrap: wrap; gap: 0 24px; margin-left: 1.3em; font-size: 13px; }
.legend { display: flex; flex-wrap: wrap; gap: 0 16px; margin-bottom: 14px; font-size: 12px; }
figcaption { margin-bottom: 2px; }
.plot { position: relative; height: 130px; margin: 0 6px 22px 40px; font-size: 11px; color: var(--soft); }
.tall .plot { height: 230px; } .plot svg { width: 100%; height: 100%; overflow: visible; display: block; }
.plot span { position: absolute; white-space: nowrap; }
.y { right: 100%; padding-right: 7px; translate: 0 50%; } .x { top: calc(100% + 5px); translate: -50%; }
.end { top: -15px; translate: -100%; } .plot * { vector-effect: non-scaling-stroke; }
line { stroke: var(--rule); } line.ends { stroke: var(--soft); stroke-dasharray: 3 3; }
.line { fill: none; stroke: var(--c); stroke-width: 2; stroke-linejoin: round; } .line.c0 { stroke-width: 1; }
.line.c1 { stroke-width: 2.5; } .line.c2, .line.c4 { stroke-width: 1.75; } .line.c3, .line.c5 { stroke-dasharray: 5 3; }
.area { fill: var(--c); opacity: .2; } rect { fill: transparent; } rect:hover { fill: var(--ink); opacity: .07; }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 0 4px 16px; text-align: right; white-space: nowrap; vertical-align: top; } th { font-weight: 600; }
tr > th:first-child { padding-left: 0; text-align: left; white-space: normal; overflow-wrap: break-word; }
#figures tbody tr, .groups tbody { border-top: 1px solid var(--rule); } #figures tbody th { font-weight: 400; }
#figures td small { display: block; line-height: 1.1; } td :is(.better, .worse) { font-weight: 600; }
.groups { font-size: 13px; } .groups tbody :is(td, th) { padding-block: 0; } .groups tbody th { width: 8em; min-width: 7em; }
.groups tbody tr:first-child > * { padding-top: 6px; } .groups tbody tr:last-child > * { padding-bottom: 6px; }
.groups thead th + th { white-space: normal; overflow-wrap: normal; line-height: 1.1; vertical-align: bottom; }
.bars { width: 30%; padding-left: 8px; } .bars .bar { height: 11px; min-width: 24px; margin-top: 4px; background: none; }
.wide .bars { width: 55%; } section > .legend { margin: 6px 0 0; font-size: 13px; }
.troubles h3 span { margin-right: 14px; } .troubles li { display: flex; gap: 12px; margin-top: 8px; font-size: 14px; }
.troubles li > b { flex: 0 0 3.6em; text-align: right; } .troubles p { color: var(--soft); font-size: 13px; }
summary { cursor: pointer; color: var(--soft); font-size: 13px; }
dl { display: grid; grid-template-columns: fit-content(10em) minmax(0, 1fr); gap: 5px 14px; align-content: start; font-size: 13px; }
@media screen and (max-width: 900px) { .tiles { grid-template-columns: repeat(2, minmax(0, 1fr)); } }
@media screen and (max-width: 700px) {
  body { padding: 20px 12px; } h1 { font-size: 20px; } .grid > * { grid-column: 1 / -1; } .card { padding-inline: 12px; }
  .x.minor { display: none; } table { font-size: 13px; } .tall .plot { height: 170px; } th, td { padding-left: 8px; }
  #figures :is(thead th, small) { white-space: normal; overflow-wrap: normal; } #figures table { font-size: 12px; }
  #figures i { display: block; margin: 0 0 2px auto; }
}
@page { margin: 14mm; }
@media print {
  body { max-width: none; padding: 0; background: none; zoom: .72; } .scrolls { overflow: visible; } summary { display: none; }
  figure, tr, .tiles, .short, .troubles li, #about { break-inside: avoid; } h2, h2 + p, h3 { break-after: avoid; }
}
`;

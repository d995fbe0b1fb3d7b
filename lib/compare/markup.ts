import { printable } from '../base/text.ts';

/** Text that is already HTML. Only the `html` tag makes it, so nothing from a cluster can be taken for markup. */
class Markup {
  constructor(readonly text: string) {}
}

export type { Markup };

type Content = Markup | string | number | false | Content[];

function render(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(render).join('');
  if (typeof content === 'number') return String(Math.round(content * 100) / 100);
  return printable(content || '').replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function html(parts: TemplateStringsArray, ...contents: Content[]): Markup {
  return new Markup(parts.map((part, index) => part + render(contents[index] ?? '')).join(''));
}

/** One page that needs nothing else: it has no script, and its policy forbids every request. */
export function wholePage(title: string, style: Markup, body: Markup): string {
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title>
<style>${style}</style>
${body}
</html>
`.text;
}

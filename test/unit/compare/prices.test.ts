import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadPrices, requirePrices } from '../../../lib/compare/prices.ts';
import { tempDir } from '../../local/index.ts';

function load(name: string, content: string | Buffer) {
  const file = join(tempDir('prices'), name);
  writeFileSync(file, content);
  return loadPrices(file);
}

test.each([
  ['p.yaml', '# on demand\nm5.large: 0.096\ng5.12xlarge: 5.672\n'],
  ['p.yaml', 'prices:\n  m5.large: $0.096/h\n  g5.12xlarge: "5.672"\n'],
  ['p.yaml', 'm5.large: 0.096\rg5.12xlarge: 5.672\r'],
  ['p.yaml', '- m5.large: 0.096\n- g5.12xlarge: 5.672\n'],
  ['p.json', '\ufeff{"m5.large":9.6e-2,"G5.12xlarge":5.672}'],
  ['p.json', '[{"instanceType":"m5.large","vcpus":2,"price":0.096},{"price":5.672,"instanceType":"g5.12xlarge"}]'],
  ['no-extension', 'm5.large: 0.096\ng5.12xlarge: 5.672'],
  ['no-extension', 'm5.large,0.096\ng5.12xlarge,5.672'],
  ['p.txt', 'm5.large     0.096\ng5.12xlarge  5.672'],
  [
    'p.csv',
    'Prices: March,,\r\n,,\r\nInstance type,vCPUs,Price per hour\r\nm5.large,2,$0.096\r\ng5.12xlarge,48,$5.672\r\nx1,1,n/a\r\n',
  ],
  ['p.csv', 'sep=;\nTyp;Preis\nm5.large;0,096 €\ng5.12xlarge;5,672 €\n'],
  ['p.csv', 'Monthly cost,Hourly cost,Name,API Name\n"1,070",0.096,M5 Large,m5.large\n"4,140",5.672,G5,g5.12xlarge\n'],
  ['p.csv', 'type,price\nm5.large,0.096\nSubtotal,0.096\ng5.12xlarge,5.672\nSubtotal,5.672\nTotal:,5.768\n'],
  ['p.tsv', Buffer.from('\ufefftype\tprice\nm5.large\t0.096\ng5.12xlarge\t5.672\n', 'utf16le')],
])('reads %s: %s', async (name, content) =>
  expect(Object.fromEntries((await load(name, content)).hourly)).toEqual({ 'm5.large': 0.096, 'g5.12xlarge': 5.672 }),
);

test.each([
  ['p.yaml', '', 'p.yaml: it holds no price'],
  ['p.yaml', 'a: 1\nb: cheap', 'p.yaml:2: the price of b is not a number'],
  ['p.yaml', 'a: -1', 'not a number of 0 or more'],
  ['p.yaml', 'a: 1\nb: 2\nA: 3', 'p.yaml:3: A has two different prices'],
  ['p.yaml', 'a:\n  spot: 1\n  fixed: 2', 'a price must be one number'],
  ['p.yaml', '```yaml\na: 1\n```\n', 'p.yaml:1: this is a Markdown code fence'],
  ['p.yaml', 'a:\u00a01\nb: 2\n', 'p.yaml:1: this line has a no-break space'],
  ['p.json', '{"a": 1', 'not valid YAML or JSON'],
  ['p.csv', 'type,price\na,"1,234"', '1,234, can be read in two ways'],
  ['p.csv', 'type;price\na;0,5\nb;1.234', '1.234, can be read in two ways'],
  ['p.csv', 'type,price\na,0,192', 'p.csv:2: this row has more cells'],
  ['p.csv', 'a,4,0.192', 'no header that names them'],
  ['p.csv', 'type,price\na,$1\nb,€2', 'use one currency'],
  ['p.csv', 'type,monthly price\na,70', 'not a price for an hour'],
  ['p.csv', 'type,spot price,on-demand price\na,1,2', '"spot price" and "on-demand price" could each be the price'],
  ['p.xlsx', 'PK\x03\x04\0\0', 'save it as CSV'],
])('refuses %s: %j', (name, content, message) => expect(load(name, content)).rejects.toThrow(message));

test('names the types where the prices fit no Node', async () => {
  const prices = await load('p.yaml', 'a: 1');
  const typed = (type) => ({ 'node.kubernetes.io/instance-type': type });
  expect(() => requirePrices(prices, [typed('b'), typed('c')])).toThrow('add b, c');
  expect(() => requirePrices(prices, [{}])).toThrow('no Node has the label');
  expect(() => requirePrices(prices, [typed('A'), typed('b')])).not.toThrow();
});

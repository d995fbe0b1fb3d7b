import { invertMap } from '../base/collections.ts';
import { SyncError } from '../base/errors.ts';
import { isLiteral, matchesAny } from '../base/glob.ts';
import { nearest } from '../base/nearest.ts';
import type { SyncConfig, Wave } from '../config/types.ts';
import { namespaceOf, type Survey } from './survey.ts';

export type WaveConfig = Pick<SyncConfig, 'name'> & Partial<Pick<SyncConfig, 'standby' | 'namespaceMap'>>;

/** The part of a standby that is asked for. With neither, it is all of it. */
export interface Asked {
  /** Named as in the target or, where it has no such namespace, as in the source. */
  namespaces?: string[];
  waves?: string[];
}

/** The first wave that names a namespace of the target. Waves, like all of the config, use the source's names. */
export function waveOf({ standby, namespaceMap = {} }: WaveConfig, namespace: string): Wave | undefined {
  const inSource = invertMap(namespaceMap)[namespace] ?? namespace;
  return standby?.waves?.find(({ namespaces }) => matchesAny(namespaces, inSource));
}

const namespacesIn = ({ copies, parts }: Survey): string[] => [
  ...new Set([...parts, ...copies.flatMap((copy) => namespaceOf(copy) ?? [])]),
];

/** The target's namespaces that are asked for, or undefined for all. It throws `SyncError` at an unknown name. */
export function chooseNamespaces(sync: WaveConfig, found: Survey, { namespaces = [], waves = [] }: Asked) {
  if (namespaces.length + waves.length === 0) return undefined;
  const known = namespacesIn(found);
  const unknown = (flag: string, name: string, cause: string, choices: string[]): SyncError => {
    const close = nearest(name, choices);
    const all = choices.length > 0 ? `choose from ${choices.toSorted().slice(0, 20).join(', ')}` : undefined;
    return new SyncError({ object: `${flag} ${name}`, cause, remedy: close ? `did you mean ${close}?` : all });
  };
  const named = namespaces.map((name) => {
    const inTarget = known.includes(name) ? name : (found.renamed.get(name) ?? sync.namespaceMap?.[name]);
    if (inTarget && known.includes(inTarget)) return inTarget;
    throw unknown('--namespace', name, `the sync ${sync.name} has no copies in such a namespace`, known);
  });
  const ofWaves = waves.flatMap((name) => {
    const all = sync.standby?.waves ?? [];
    const wave = all.find((each) => each.name === name);
    const names = all.map((each) => each.name);
    if (!wave) throw unknown('--wave', name, `the sync ${sync.name} has no such wave in standby.waves`, names);
    const members = known.filter((namespace) => waveOf(sync, namespace) === wave);
    const [lacking = members.length === 0 && wave.namespaces.join(' or ')] = unknownNames(sync, wave, known);
    if (!lacking) return members;
    throw unknown('--wave', name, `the sync ${sync.name} has no copies in its namespace ${lacking}`, known);
  });
  return new Set([...named, ...ofWaves]);
}

function unknownNames({ namespaceMap }: WaveConfig, { namespaces }: Wave, known: string[]): string[] {
  return namespaces.filter((name) => isLiteral(name) && !known.includes(namespaceMap?.[name] ?? name));
}

/** A wave that is out of date must not stand in the way of a whole promotion, so there it is only a note. */
export function noteUnknownNames(sync: WaveConfig, found: Survey): string[] {
  const known = namespacesIn(found);
  return (sync.standby?.waves ?? []).flatMap((wave) =>
    unknownNames(sync, wave, known).map((name) => `the wave ${wave.name} names ${name}, where the sync has no copies`),
  );
}

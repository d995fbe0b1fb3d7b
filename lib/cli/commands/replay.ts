import type { Command } from 'commander';
import { defineCommand, type SharedFlags } from '../context.ts';

export interface ReplayFlags extends SharedFlags {
  speed: string;
  from?: string;
  until?: string;
  settle?: boolean;
  restart?: boolean;
}

export function register(program: Command): void {
  defineCommand(program, {
    usage: 'replay <file>',
    summary: 'Play a recording into the target',
    description:
      'Plays a file, or an object or prefix in S3, from "record" or from kube-scheduler-simulator, into the target. ' +
      'It never reads the source. The same command resumes it.',
    examples: [
      ['Play at the recorded pace', 'replay prod.jsonl.gz --target sim.yaml'],
      ['Play as fast as the scheduler decides', 'replay prod.jsonl.gz --speed max --settle'],
      [
        'Play one hour again, for another scheduler',
        'replay s3://traces/prod --from 2026-03-01T09:00:00Z --until 2026-03-01T10:00:00Z --restart',
      ],
    ],
    footer: `A time is a date and time with a zone, or an offset from the recording's start, such as 1h30m.

Exit codes:
  0  played, and the target is in step with it
  1  interrupted, or objects stay parked or held
  2  a usage or config error, a bad line, or the target cannot be used`,
  })
    .option('--speed <factor>', 'how many times faster than recorded, or max', '1')
    .option('--from <time>', 'begin with the state at this time')
    .option('--until <time>', 'stop at this time')
    .option('--settle', "let the target's scheduler finish before time moves on")
    .option('--restart', 'delete the copies that an earlier replay made in this target, and begin again')
    .action(async (file: string, flags: ReplayFlags) => (await import('../replay.ts')).replay(file, flags));
}

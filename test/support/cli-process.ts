import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { BIN_PATH, type Environment } from './service.js';

/** A child process of the built CLI. Its output is readable while it runs, and complete once `exitPromise` resolves. */
export class CliProcess {
  stdout = '';
  stderr = '';
  code: number | null = null;
  readonly exitPromise: Promise<this>;
  private readonly child: ChildProcess;

  constructor(server: string | undefined, args: string | string[], env: Environment = {}, stdin: string | Buffer = '') {
    this.child = spawn(process.execPath, [BIN_PATH, ...(typeof args === 'string' ? args.split(' ') : args)], {
      env: { MODFLEET_SERVER: server, NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE, ...env },
      timeout: 100_000,
    });
    this.child.stdin!.on('error', () => undefined).end(stdin);
    this.child.stdout!.setEncoding('utf8').on('data', (text: string) => (this.stdout += text));
    this.child.stderr!.setEncoding('utf8').on('data', (text: string) => (this.stderr += text));
    this.exitPromise = once(this.child, 'close').then(([code]) => Object.assign(this, { code: code as number | null }));
  }

  /** Standard output, split into table rows and cells. */
  get rows(): string[][] {
    return this.stdout.split('\n').flatMap((line) => (line ? [line.trim().split(/ {3,}/)] : []));
  }

  stop(): Promise<this> {
    this.child.kill();
    return this.exitPromise;
  }
}

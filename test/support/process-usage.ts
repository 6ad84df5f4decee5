/** The resource usage of a process, from /proc. Linux only. */
import { readFileSync } from 'node:fs';

export function getCpuMs(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ');
  return (Number(fields[11]) + Number(fields[12])) * 10;
}

/** `VmRSS` is the current RSS, and `VmHWM` its peak. */
export function getMemoryMiB(pid: number, field: 'VmRSS' | 'VmHWM' = 'VmRSS'): number {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  return Number(new RegExp(String.raw`${field}:\s+(\d+)`).exec(status)![1]) / 1024;
}

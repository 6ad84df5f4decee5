/** The OCI name of each architecture that distributions put in a kernel release. */
const ARCHITECTURES = new Map([
  ['x86_64', 'amd64'],
  ['amd64', 'amd64'],
  ['aarch64', 'arm64'],
  ['arm64', 'arm64'],
  ['ppc64le', 'ppc64le'],
  ['powerpc64le', 'ppc64le'],
  ['s390x', 's390x'],
  ['riscv64', 'riscv64'],
]);

const LAST_ARCHITECTURE_PATTERN = new RegExp(`^(?:.*[.+-])?(${[...ARCHITECTURES.keys()].join('|')})(?:[.+-]|$)`);

/** Returns undefined if `kernel` does not name its architecture, as in Ubuntu's `6.8.0-31-generic`. */
export function getKernelArchitecture(kernel: string): string | undefined {
  return ARCHITECTURES.get(LAST_ARCHITECTURE_PATTERN.exec(kernel)?.[1] ?? '');
}

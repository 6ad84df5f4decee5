import { execFileSync } from 'node:child_process';
import { formatHubFlags } from './options.js';

test('a shell reads the hub flags back unchanged, and they omit the token', () => {
  const flags = formatHubFlags({ kubeconfig: "/tmp/it's here", context: 'a;$HOME', hub: 'east', token: 'secret' });
  const words = execFileSync('/bin/sh', ['-c', `printf '%s\\n' ${flags.join(' ')}`], { encoding: 'utf8' });
  expect(words.trim().split('\n')).toEqual(['--hub', 'east', '--kubeconfig', "/tmp/it's here", '--context', 'a;$HOME']);
});

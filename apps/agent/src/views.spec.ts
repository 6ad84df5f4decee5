import { CORDON_TOLERATIONS } from '#test/agent/workloads.js';
import { toNodeConfigView } from './views.js';

test("a NodeModulesConfig's view records whether each entry tolerates a cordon", () => {
  const entry = { namespace: 'drivers', config: { containerImage: 'acme:v1' } };
  const modules = [
    { ...entry, name: 'gpu', tolerations: CORDON_TOLERATIONS },
    { ...entry, name: 'nic' },
  ];
  expect(toNodeConfigView({ metadata: { name: 'a' }, spec: { modules } }).configuredDrivers).toMatchObject({
    'drivers/gpu': { toleratesCordon: true },
    'drivers/nic': { toleratesCordon: false },
  });
});

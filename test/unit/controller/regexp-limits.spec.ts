import { MODULES, WORKS } from '#fleet/model/names.js';
import { buildWork } from '#fleet/plan/desired-work.js';
import { Revision } from '#fleet/plan/revision.js';
import { FakeClock } from '#kube/workqueue/fake-clock.js';
import { MemoryHub } from '#simulator/memory-hub.js';
import { addCluster, buildCluster } from '#simulator/objects.js';
import { startController } from '#test/controller-harness.js';
import { createDriverModule, EL9 } from '#test/fleet.js';

test('a delivered module beyond the regexp limits keeps its work', async () => {
  const regexps = ['^5', ...Array(4999).fill('[14].{25}[q-s]7')];
  const module = createDriverModule({ kernelMappings: regexps.map((regexp) => ({ regexp, containerImage: 'a:1' })) });
  const clock = new FakeClock();
  const api = new MemoryHub(clock);
  await addCluster(api, buildCluster('edge', { labels: module.spec.selector, kernels: [EL9] }));
  const moduleUid = (await api.create(MODULES, module)).metadata.uid;
  const rendering = Revision.fromModule(module).renderForKernels([EL9]);
  const work = await api.create(WORKS, buildWork({ rendering, cluster: 'edge', moduleUid }, clock.now()));

  await using controller = await startController({ api, clock });
  await controller.waitForWriteSession();
  await controller.advanceClock(5000);
  expect(controller.getTarget('gpu', 'edge').findings).toContainEqual(
    expect.objectContaining({ reason: 'InvalidSpec', message: expect.stringContaining('the limit is 500') }),
  );
  expect(await controller.getWork('gpu', 'edge')).toEqual(work);
});

import { CLUSTERS, MODULES, WINDOWS } from '#fleet/model/names.js';
import { buildModule, buildWindow } from '#simulator/objects.js';
import { getCrd, installCrd, readChartCrds, UPSTREAM_KINDS } from '#test/crds.js';
import { addClusters, expectRecovery, getWorks } from '#test/hub-recovery.js';
import { HUB_TOOLS, TestHub } from '#test/hub.js';
import { logElapsedTime } from '#test/staleness.js';
import { describeWithTools } from '#test/tools.js';
import { waitUntil } from '#test/wait-until.js';

/** Each kind has its own hub, so that the two staleness timeouts overlap. */
describeWithTools(HUB_TOOLS, 'a missing CRD', () => {
  test.concurrent.each([MODULES, CLUSTERS])(
    'the service recovers when the CRD of $plural is installed late or deleted, and removes no work',
    async (kind) => {
      await using cleanup = new AsyncDisposableStack();
      const hub = await TestHub.start({ crds: UPSTREAM_KINDS.filter((candidate) => candidate !== kind) });
      cleanup.defer(() => hub.stop());
      if (kind !== CLUSTERS) await addClusters(hub);
      const service = await hub.startReplica();

      const waitForMissingCrdLog = (firstLine: number) =>
        waitUntil(() => expect(service.output.slice(firstLine).join('\n')).toMatch(new RegExp(`CRD ${kind.plural}`)));
      async function installMissingCrd(): Promise<void> {
        await installCrd(hub.api, getCrd(kind));
        if (kind === CLUSTERS) await addClusters(hub);
      }

      await waitForMissingCrdLog(0);
      expect((await fetch(`${service.url}/healthz`)).status).toBe(200);
      expect(await service.getMetric('modfleet_stale')).toBe(1);
      await installMissingCrd();
      await expectRecovery(hub, `late CRD of ${kind.plural}`);

      const works = await getWorks(hub);
      const logLineCount = service.output.length;
      // The API server deletes a CRD's objects first, and those deletions look intentional until the CRD is gone too.
      // The service is suspended, so that it observes only the final state.
      service.sendSignal('SIGSTOP');
      await hub.kube.runKubectl(['delete', 'crd', `${kind.plural}.${kind.group}`]);
      await waitUntil(() => expect(hub.api.get(kind, { name: 'any' })).rejects.toMatchObject({ status: 404 }));
      service.sendSignal('SIGCONT');
      const deletedAt = Date.now();
      await waitForMissingCrdLog(logLineCount);
      await waitUntil(async () => expect(await service.getMetric('modfleet_stale')).toBe(1), 60_000);
      logElapsedTime(`deleted CRD of ${kind.plural}: stale`, deletedAt);
      expect(await getWorks(hub)).toEqual(works);
      await installMissingCrd();
      await expectRecovery(hub, `deleted CRD of ${kind.plural}`);
    },
    240_000,
  );

  test.concurrent(
    'the service delivers on a hub with no MaintenanceWindow CRD, obeys windows once it exists, and holds changes if it is deleted',
    async () => {
      await using cleanup = new AsyncDisposableStack();
      const hub = await TestHub.start({ chartCrds: false });
      cleanup.defer(() => hub.stop());
      await hub.addCluster('spoke');
      const service = await hub.startLeader();
      await hub.apply(buildModule('gpu', { image: 'acme:v1' }));
      await hub.waitForWork('gpu', 'spoke');
      expect(await service.get('/windows')).toMatchObject({ items: [], stale: false });

      await Promise.all(readChartCrds().map((crd) => installCrd(hub.api, crd)));
      await hub.api.create(WINDOWS, buildWindow('freeze', { type: 'Deny', from: '2020-01-01', until: '2999-01-01' }));
      await waitUntil(async () =>
        expect(await service.get('/windows')).toMatchObject({ items: [{ state: 'Frozen' }] }),
      );
      await hub.apply(buildModule('gpu', { image: 'acme:v2' }));
      await waitUntil(async () => expect((await hub.getTarget('gpu', 'spoke')).waitingFor?.reason).toBe('Freeze'));

      await hub.kube.runKubectl(['delete', 'crd', `${WINDOWS.plural}.${WINDOWS.group}`]);
      // A first delivery is exempt from windows, and shows that the service writes after the deletion.
      await waitUntil(() => expect(service.output.join('\n')).toMatch(/CRD maintenancewindows/));
      await hub.apply(buildModule('nic'));
      await hub.waitForWork('nic', 'spoke');
      await waitUntil(async () =>
        expect((await hub.getTarget('gpu', 'spoke')).waitingFor?.message).toContain('deleted together with its CRD'),
      );
      expect(JSON.stringify(await hub.waitForWork('gpu', 'spoke'))).not.toContain('acme:v2');
    },
  );
});

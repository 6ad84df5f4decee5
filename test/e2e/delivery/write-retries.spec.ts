import { setTimeout as sleep } from 'node:timers/promises';
import { EVENTS } from '#kube/client/resources.js';
import { LEASES } from '#kube/leader-election/lease.js';
import { buildModule, buildPolicy } from '#simulator/objects.js';
import { startApiProxy, type ApiProxy } from '#test/api-proxy.js';
import { waitUntil } from '#test/wait-until.js';
import { HUB_TOOLS, createLoadedReport, NAMESPACE, TestHub } from '#test/hub.js';
import type { ScriptedRequest } from '#test/scripted-api.js';
import { describeWithTools } from '#test/tools.js';

describeWithTools(HUB_TOOLS, 'retries of writes', () => {
  let hub: TestHub;
  let proxy: ApiProxy;
  beforeAll(async () => {
    hub = await TestHub.start();
    [proxy] = await Promise.all([startApiProxy(hub.kube), hub.addCluster('edge')]);
    await hub.startLeader({ KUBECONFIG: hub.kube.writeKubeconfig(hub.token, proxy.port) });
  });
  afterAll(() => Promise.all([proxy?.stop(), hub?.stop()]));

  /** Calls `sendResponse` instead of forwarding an Event. The returned array collects the intercepted Events. */
  function interceptEvents(sendResponse: (interceptedRequest: ScriptedRequest, event) => unknown) {
    const sentEvents = [];
    proxy.onRequest = (interceptedRequest) => {
      if (!interceptedRequest.path.endsWith('/events')) return;
      const chunks: Buffer[] = [];
      interceptedRequest.request.on('data', (chunk) => chunks.push(chunk));
      interceptedRequest.request.on('end', () => {
        sentEvents.push(JSON.parse(Buffer.concat(chunks).toString()));
        sendResponse(interceptedRequest, sentEvents.at(-1));
      });
      interceptedRequest.response.writeHead(503);
    };
    return sentEvents;
  }
  const filterByModule = (events, name: string) => events.filter(({ involvedObject }) => involvedObject.name === name);
  const getReasons = (events, name: string) => filterByModule(events, name).map(({ reason }) => reason);
  const listStoredEvents = async () => (await hub.api.list(EVENTS, { namespace: 'default' })).items;

  test('a rejected state or rollout Event is stored later, unchanged, and does not delay delivery', async () => {
    const sentEvents = interceptEvents(({ response }) => response.end());
    await hub.apply(buildPolicy('gpu', { rollout: { soak: '0s' } }));
    await hub.apply(buildModule('gpu'));
    await hub.reportWorkStatus('gpu', 'edge', createLoadedReport(3));
    const expected = expect.arrayContaining(['Healthy', 'RolloutStarted']);
    await waitUntil(() => expect(getReasons(sentEvents, 'gpu')).toEqual(expected));
    proxy.onRequest = undefined;

    await waitUntil(async () => {
      const events = await listStoredEvents();
      for (const { metadata, reason, firstTimestamp } of sentEvents)
        expect(events.find((event) => event.metadata.name === metadata.name)).toMatchObject({
          reason,
          firstTimestamp: firstTimestamp.replace(/\.\d+/, ''),
        });
    });
  });

  test('an Event is not duplicated if only the response was lost', async () => {
    const sentEvents = interceptEvents(({ response }, event) =>
      hub.api
        .create(EVENTS, event)
        .catch(() => undefined)
        .then(() => response.destroy()),
    );
    await hub.apply(buildModule('nic'));
    await hub.reportWorkStatus('nic', 'edge', createLoadedReport(3));
    const getHealthyReasons = (events) => getReasons(events, 'nic').filter((reason) => reason === 'Healthy');
    // When the third attempt arrives, the second has been processed.
    await waitUntil(() => expect(getHealthyReasons(sentEvents).length).toBeGreaterThan(2));
    expect(getHealthyReasons(await listStoredEvents())).toHaveLength(1);
  });

  test('a create that got HTTP 429 is not sent again after another replica has acquired the Lease', async () => {
    let createCount = 0;
    proxy.onRequest = ({ request, response, path }) => {
      if (request.method !== 'POST' || !path.endsWith('/manifestworks')) return;
      if (++createCount === 1) response.writeHead(429, { 'retry-after': '5' }).end();
    };
    await hub.apply(buildModule('fec'));
    await waitUntil(() => expect(createCount).toBe(1));
    const retryDelayPromise = sleep(6500);
    const spec = { holderIdentity: 'other-replica', leaseDurationSeconds: 3600 };
    await hub.api.patch(LEASES, { name: 'modfleet', namespace: NAMESPACE }, { spec });
    await waitUntil(() => expect(hub.service.output.join()).toContain('Stopped leading'));
    await retryDelayPromise;
    expect([createCount, await hub.findWork('fec', 'edge')]).toEqual([1, undefined]);
  });
});

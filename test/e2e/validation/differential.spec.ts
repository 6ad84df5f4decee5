import pLimit from 'p-limit';
import { Pool } from 'undici';
import { validateStatefulSet } from '#fleet/companions/validate.js';
import { formatIssue } from '#fleet/validation/field.js';
import { validateModule } from '#fleet/validation/module.js';
import { DEFAULT_RULES } from '#fleet/validation/report.js';
import { applyEdits } from '#test/field-edits.js';
import { createDriverModule } from '#test/fleet.js';
import { BASE_PLUGIN, buildPluginDaemonSet, PLUGIN_EDITS } from '#test/plugin-specs.js';
import { KUBE_TOOLS, startKubeServer, type KubeServer } from '#test/kube-server.js';
import { describeWithTools } from '#test/tools.js';
import { STATEFUL_SET_EDITS, sampleEdits, createStatefulSet, type FieldEdit } from '#test/stateful-sets.js';

const COLLECTION_PATH = '/apis/apps/v1/namespaces/default/statefulsets';

describeWithTools(KUBE_TOOLS, 'validation compared with a real API server', () => {
  let server: KubeServer;
  let pool: Pool;

  beforeAll(async () => {
    server = await startKubeServer({
      crds: false,
      apiServerFlags: ['--allow-privileged', '--feature-gates=MaxUnavailableStatefulSet=true'],
    });
    pool = new Pool(server.url, { connect: { ca: server.certificates.ca } });
  });

  afterAll(async () => {
    await pool?.destroy();
    await server?.stop();
  });

  /** Sends `object` and returns the API server's error message, or '' if the server accepts it. */
  async function getServerError(method: string, path: string, object: object): Promise<string> {
    const headers = { authorization: `Bearer ${server.adminToken}`, 'content-type': 'application/json' };
    const { statusCode, body } = await pool.request({ method, path, headers, body: JSON.stringify(object) });
    const { message = '' } = await body.json();
    expect([200, 201, 400, 422]).toContain(statusCode);
    return message;
  }

  const getValidatorError = (object: object, previousObject?: object): string =>
    validateStatefulSet(object, { rules: DEFAULT_RULES, previousObject }).errors.map(formatIssue).join('; ');

  type Comparison = { edits: unknown; validatorError: string; serverError: string };

  function expectAgreement(comparisons: Comparison[], minCount = 3000): void {
    const mismatches = comparisons.filter(({ validatorError, serverError }) => !validatorError !== !serverError);
    expect(mismatches.slice(0, 10).map((comparison) => JSON.stringify(comparison))).toEqual([]);
    expect(comparisons.length).toBeGreaterThanOrEqual(minCount);
    // The sample must be balanced between valid and invalid objects for agreement to be meaningful.
    const rejectedFraction = comparisons.filter(({ serverError }) => serverError).length / comparisons.length;
    expect(Math.abs(rejectedFraction - 0.5)).toBeLessThan(0.25);
  }

  const VALID_EDITS = STATEFUL_SET_EDITS.filter((edit) => !getValidatorError(createStatefulSet([edit])));
  const SINGLE_EDITS = STATEFUL_SET_EDITS.map((edit) => [edit]);

  test('agrees on 3,000 StatefulSet creates', async () => {
    const cases = [
      ...SINGLE_EDITS,
      ...(await sampleEdits(1, 2000 - SINGLE_EDITS.length)),
      ...(await sampleEdits(2, 1000, VALID_EDITS)),
    ];
    const comparisons = await pLimit(8).map(cases, async (edits) => {
      const object = createStatefulSet(edits);
      return {
        edits,
        validatorError: getValidatorError(object),
        serverError: await getServerError('POST', `${COLLECTION_PATH}?dryRun=All`, object),
      };
    });
    expectAgreement(comparisons);
  });

  test('agrees on over 3,000 StatefulSet updates', async () => {
    const storedEditLists = [
      [],
      ...VALID_EDITS.map((edit) => [edit]),
      ...(await sampleEdits(3, 100, VALID_EDITS)),
    ].filter((edits) => !getValidatorError(createStatefulSet(edits)));
    const createIndexedStatefulSet = (edits: FieldEdit[], index: number) =>
      createStatefulSet([...edits, ['metadata.name', `set-${index}`]]);
    for (const [index, edits] of storedEditLists.entries())
      expect(await getServerError('POST', COLLECTION_PATH, createIndexedStatefulSet(edits, index))).toBe('');
    // Sets each stored field to every other value, to find the values that the server treats as equal.
    const sameFieldUpdates = storedEditLists.flatMap(([firstEdit], index) =>
      SINGLE_EDITS.filter(([[path]]) => path === firstEdit?.[0]).map((change) => ({ index, change })),
    );
    const randomUpdates = (await sampleEdits(4, 1000)).map((change, sampleIndex) => ({
      index: sampleIndex % storedEditLists.length,
      change,
    }));
    const comparisons = await pLimit(8).map([...sameFieldUpdates, ...randomUpdates], async ({ index, change }) => {
      const [previousObject, object] = [
        createIndexedStatefulSet(storedEditLists[index], index),
        createIndexedStatefulSet([...storedEditLists[index], ...change], index),
      ];
      const serverError = await getServerError('PUT', `${COLLECTION_PATH}/set-${index}?dryRun=All`, object);
      return {
        edits: [storedEditLists[index], change],
        validatorError: getValidatorError(object, previousObject),
        serverError,
      };
    });
    expectAgreement(comparisons);
  });

  test.each(['devicePlugin', 'dra'] as const)('agrees on the DaemonSets of 600 %s specs', async (plugin) => {
    const createSpec = (edits) => applyEdits(BASE_PLUGIN, Object.fromEntries(edits));
    const getPluginError = (edits) => {
      const spec = { ...createSpec(edits), ...(plugin === 'dra' && { driverName: 'gpu.example.com' }) };
      const module = createDriverModule({}, { [plugin]: spec });
      return validateModule(module, { rules: DEFAULT_RULES }).errors.map(formatIssue).join('; ');
    };
    const validEdits = PLUGIN_EDITS.filter((edit) => !getPluginError([edit]));
    const cases = [...PLUGIN_EDITS.map((edit) => [edit]), ...(await sampleEdits(5, 300, validEdits))];
    const path = '/apis/apps/v1/namespaces/default/daemonsets?dryRun=All';
    const comparisons = await pLimit(8).map(cases, async (edits) => ({
      edits,
      validatorError: getPluginError(edits),
      serverError: await getServerError('POST', path, buildPluginDaemonSet(plugin, createSpec(edits))),
    }));
    expectAgreement(comparisons, 600);
  });
});

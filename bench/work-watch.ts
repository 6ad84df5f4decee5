import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { WORKS } from '#fleet/model/names.js';
import type { ManifestWork } from '#fleet/model/work.js';
import type { ListPage } from '#kube/client/api.js';
import { getResourcePath, TIMEOUT_MS } from './environment.js';
import type { HttpClient } from './http-client.js';

export interface WorkWatch extends Disposable {
  /** Waits for the next event, and returns its object. */
  readWork(): Promise<ManifestWork>;
}

/** A bare watch of works, from the current resourceVersion. `selector` is a query parameter, such as `labelSelector=a`. */
export async function startWorkWatch(client: HttpClient, selector = '', namespace?: string): Promise<WorkWatch> {
  const path = getResourcePath(WORKS, namespace);
  const { metadata } = await client.getJson<ListPage<ManifestWork>>(`${path}?limit=1`);
  const abortController = new AbortController();
  const signal = AbortSignal.any([abortController.signal, AbortSignal.timeout(TIMEOUT_MS)]);
  let { resourceVersion } = metadata;
  const openStream = async (): Promise<AsyncIterator<string, undefined>> => {
    const { body } = await client.pool.request({
      path: `${path}?watch=true&resourceVersion=${resourceVersion}&${selector}`,
      method: 'GET',
      headers: client.headers,
      signal,
    });
    const reader = createInterface(body).on('error', () => undefined);
    return reader[Symbol.asyncIterator]();
  };
  let lines = await openStream();
  const readWork = async (): Promise<ManifestWork> => {
    const { value: line } = await lines.next();
    if (line === undefined) {
      // The API server ends a watch whose client falls behind.
      lines = await openStream();
      return readWork();
    }
    const { type, object } = JSON.parse(line) as { type: string; object: ManifestWork };
    assert.notEqual(type, 'ERROR', line);
    resourceVersion = object.metadata.resourceVersion!;
    return object;
  };
  return { readWork, [Symbol.dispose]: () => abortController.abort() };
}

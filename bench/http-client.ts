import assert from 'node:assert/strict';
import { Pool, type Dispatcher } from 'undici';

/** A minimal HTTP client with keep-alive connections. */
export class HttpClient {
  readonly pool: Pool;
  readonly headers: Record<string, string>;

  constructor(url: string, { ca, token }: { ca?: string; token?: string } = {}) {
    // HTTP/1.1, as the service uses, so that a baseline differs from the product only in the measured code.
    this.pool = new Pool(url, { allowH2: false, connect: { ca } });
    this.headers = token ? { authorization: `Bearer ${token}` } : {};
  }

  /** Returns the response body. Throws for a status of 300 or above. */
  async sendRequest(path: string, method: Dispatcher.HttpMethod = 'GET', body?: string): Promise<string> {
    const contentType = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = body ? { ...this.headers, 'content-type': contentType } : this.headers;
    const response = await this.pool.request({ path, method, headers, body });
    const text = await response.body.text();
    assert(response.statusCode < 300, `${response.statusCode} for ${method} ${path}: ${text.slice(0, 500)}`);
    return text;
  }

  async getJson<T>(path: string): Promise<T> {
    return JSON.parse(await this.sendRequest(path)) as T;
  }
}

import { callbackify } from 'node:util';
import pg from 'pg';
import { parseDatabaseUrl, type ConnectionParameters, type SslMode } from './database-url.js';
import { readTlsOptions } from './tls-options.js';

export interface ConnectionConfig extends pg.ClientConfig {
  parameters: ConnectionParameters;
}

/** Whether each of libpq's connection attempts uses TLS. */
const TLS_ATTEMPTS: Record<SslMode, [first: boolean, fallback?: boolean]> = {
  disable: [false],
  allow: [false, true],
  prefer: [true, false],
  require: [true],
  'verify-ca': [true],
  'verify-full': [true],
};

/** The server cancels a statement after `statementTimeoutMs`. The client times out one second later, in case it hangs. */
export function getConnectionConfig(url: string, statementTimeoutMs: number): ConnectionConfig {
  const { password, ...parameters } = parseDatabaseUrl(url);
  const { host, port, user, dbname, options = '', application_name = 'modfleet', channel_binding } = parameters;
  return {
    ...{ host, user, password, application_name, database: dbname, port: Number(port) || undefined },
    parameters,
    enableChannelBinding: channel_binding !== 'disable',
    connectionTimeoutMillis: 5000,
    statement_timeout: statementTimeoutMs,
    query_timeout: statementTimeoutMs + 1000,
    idle_in_transaction_session_timeout: 3000,
    // JIT compilation would take longer than any of these queries. Prisma qualifies its tables with `public`.
    options: `${options} -c jit=off -c TimeZone=UTC -c search_path=public`,
  };
}

/** A `pg` client that negotiates TLS as libpq does. It reads the certificate files for each connection. */
export class PostgresClient extends pg.Client {
  readonly #config: ConnectionConfig;

  /** `pg.Pool` passes its own options, which it types as a plain `ClientConfig`. */
  constructor(config?: pg.ClientConfig) {
    super(config);
    this.#config = config as ConnectionConfig;
  }

  override connect(): Promise<this>;
  override connect(callback: unknown): void;
  override connect(callback?: unknown): Promise<this> | void {
    const connectClient = (): Promise<this> => this.#negotiateConnection().then(() => this);
    return callback ? callbackify(connectClient)(callback as () => void) : connectClient();
  }

  async #negotiateConnection(): Promise<void> {
    const isUnixSocket = this.host.startsWith('/');
    const [usesTlsFirst, usesTlsAsFallback] = TLS_ATTEMPTS[isUnixSocket ? 'disable' : this.#config.parameters.sslmode];
    const firstAttemptError = usesTlsAsFallback === undefined ? undefined : await this.#probeConnection(usesTlsFirst);
    if (!firstAttemptError) return this.#openConnection(usesTlsFirst);
    await this.#openConnection(usesTlsAsFallback!).catch((error: unknown) => {
      throw new AggregateError([firstAttemptError, error]);
    });
  }

  /**
   * Returns the error if the server is reachable and the attempt fails. It uses another client, because a `pg` client
   * can connect only once.
   */
  async #probeConnection(usesTls: boolean): Promise<Error | undefined> {
    const probeClient = new PostgresClient(this.#config).on('error', () => undefined);
    try {
      await probeClient.#openConnection(usesTls);
      return undefined;
    } catch (error) {
      if (preventsFallback(error as Error)) throw error;
      return error as Error;
    } finally {
      void probeClient.end();
    }
  }

  async #openConnection(usesTls: boolean): Promise<void> {
    const ssl = usesTls && (await readTlsOptions(this.#config.parameters));
    for (const target of [this, this.connection]) Object.assign(target, { ssl });
    await super.connect();
  }
}

/** True if no address of the host is reachable, a certificate file is unreadable, or `connectionTimeoutMillis` elapsed. */
function preventsFallback(error: Error): boolean {
  return 'syscall' in error || error instanceof AggregateError || error.message === 'timeout expired';
}

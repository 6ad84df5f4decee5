import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { listenOnLoopback } from './free-port.js';

export interface FaultProxy {
  port: number;
  /** Discards all data on open and new connections, without closing them. */
  dropTraffic(): void;
  /** Forwards new connections again. Existing ones still discard data, as after a firewall loses its state. */
  restoreTraffic(): void;
  /** Closes every open connection with a TCP reset. */
  resetConnections(): void;
  stop(): Promise<void>;
}

/** Starts a TCP proxy for `targetPort` on loopback. */
export async function startFaultProxy(targetPort: number): Promise<FaultProxy> {
  const sockets = new Set<Socket>();
  let isDropping = false;
  const trackSocket = (socket: Socket): Socket => {
    sockets.add(socket);
    return socket.on('error', () => undefined).on('close', () => sockets.delete(socket));
  };
  const forwardSocket = (sourceSocket: Socket, destinationSocket: Socket): void => {
    sourceSocket.pipe(destinationSocket);
    sourceSocket.once('error', () => destinationSocket.destroy());
  };
  const server = createServer({ noDelay: true }, (client) => {
    trackSocket(client);
    if (isDropping) return void client.resume();
    const target = trackSocket(connect({ port: targetPort, host: '127.0.0.1', noDelay: true }));
    forwardSocket(client, target);
    forwardSocket(target, client);
  });
  return {
    port: await listenOnLoopback(server),
    dropTraffic() {
      isDropping = true;
      for (const socket of sockets) socket.unpipe().resume();
    },
    restoreTraffic: () => void (isDropping = false),
    resetConnections: () => sockets.forEach((socket) => socket.resetAndDestroy()),
    async stop() {
      sockets.forEach((socket) => socket.destroy());
      await once(server.close(), 'close');
    },
  };
}

import { IMAGE_NODES_CSV } from './csv-layouts.js';
import { toCsv } from './csv.js';

test('the node inventory has the node count of each row', async () => {
  const images = [
    { component: 'moduleLoader', image: 'acme:v1', nodes: 5, nodeNames: ['n1'] },
    { component: 'moduleLoader', image: 'acme:v2', nodeNames: [], unconfirmed: true },
  ];
  const target = { hub: 'local', module: 'gpu', cluster: 'c1', state: 'Healthy', appliedRevision: 'r1', images };
  const chunks = await Array.fromAsync(toCsv(IMAGE_NODES_CSV, [{ items: [target], stale: false }]));
  expect(chunks.join('').trim().split('\r\n')).toEqual([
    'hub,module,cluster,node,count,component,image,appliedRevision,appliedVersion,state,unconfirmed,stale',
    'local,gpu,c1,n1,1,moduleLoader,acme:v1,r1,,Healthy,,false',
    'local,gpu,c1,,4,moduleLoader,acme:v1,r1,,Healthy,,false',
    'local,gpu,c1,,,moduleLoader,acme:v2,r1,,Healthy,true,false',
  ]);
});

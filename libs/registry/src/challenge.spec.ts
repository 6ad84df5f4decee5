import * as fc from 'fast-check';
import { parseChallenges } from './challenge.js';

test('parses multiple challenges, with commas inside quoted values', () => {
  const header = 'Basic realm=files, BEARER Realm="https://a.example/token?x=1",scope="repository:gpu:pull,push"';
  expect(parseChallenges(header).map(({ scheme, parameters }) => [scheme, Object.fromEntries(parameters)])).toEqual([
    ['basic', { realm: 'files' }],
    ['bearer', { realm: 'https://a.example/token?x=1', scope: 'repository:gpu:pull,push' }],
  ]);
});

test('any quoted value round-trips', async () => {
  const property = fc.property(fc.string(), (value) => {
    const [challenge, ...extraChallenges] = parseChallenges(
      `Bearer service="${value.replace(/["\\]/g, '\\$&')}",realm="r"`,
    );
    expect([Object.fromEntries(challenge!.parameters), extraChallenges]).toEqual([{ service: value, realm: 'r' }, []]);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

import { locateSelection, selectCell } from './cursor';

const createMap = (clusters: string[], modules: string[]) => ({
  modules,
  clusters: clusters.map((key) => ({ hub: key.split('/')[0]!, name: key.split('/')[1]!, cells: '' })),
});
const map = createMap(['east/a', 'west/a', 'west/b'], ['gpu', 'nic']);
const selection = selectCell(map, { row: 1, column: Infinity });

test('locateSelection finds the selected cluster and module after rows and columns are reordered', () => {
  expect(locateSelection(map, selection)).toEqual({ row: 1, column: 1 });
  expect(locateSelection(createMap(['west/b', 'east/a', 'west/a'], ['nic']), selection)).toEqual({ row: 2, column: 0 });
});

test('locateSelection returns undefined if the selected cluster or module was removed', () => {
  expect(locateSelection(createMap(['east/a', 'west/b'], ['gpu', 'nic']), selection)).toBeUndefined();
  expect(locateSelection(createMap(['east/a', 'west/a'], ['gpu']), selection)).toBeUndefined();
});

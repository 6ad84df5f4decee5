import { preserveOrder } from './preserve-order';

test('preserveOrder returns the current items in the order of `referenceItems`, with new items last', () => {
  const getKey = (item) => item[0];
  expect(preserveOrder(['e2', 'c2', 'd2', 'a2'], ['a1', 'b1', 'c1'], getKey)).toEqual(['a2', 'c2', 'e2', 'd2']);
});

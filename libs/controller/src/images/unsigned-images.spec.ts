import { buildUnsignedImagesPatch } from './unsigned-images.js';

test('an emptied config records an image that it is still building, and none whose build has failed', () => {
  const states = { unsigned: 'DoesNotExist', building: 'NeedsBuilding', unbuilt: 'DoesNotExist', signed: 'Exists' };
  const config = {
    metadata: { annotations: { 'modfleet.io/unsigned-images': 'unsigned signed' } },
    spec: { images: Object.keys(states).map((image) => ({ image, build: {}, sign: {} })) },
    status: { imagesStates: Object.entries(states).map(([image, status]) => ({ image, status })) },
  };
  expect(buildUnsignedImagesPatch(config, true)).toEqual({
    metadata: { annotations: { 'modfleet.io/unsigned-images': 'unsigned building' } },
    spec: { images: [] },
  });
});

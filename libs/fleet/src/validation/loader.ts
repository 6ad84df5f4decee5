import {
  allowEmpty,
  expectMaxItems,
  type FieldCheck,
  expectUniqueItems,
  checkBoolean,
  expectArray,
  checkNonEmpty,
  expectObject,
  type ObjectShape,
  expectString,
} from './checks.js';
import { type Field, quoteText } from './field.js';
import { checkDriverImage, checkTemplate } from './image.js';
import { checkLabels, checkLabelValue, createSyntaxCheck } from './kubernetes.js';
import { VALIDATION_LIMITS } from './limits.js';
import { cleanPath } from './path.js';
import { checkPullPolicy } from './pod.js';
import { checkRegexps } from './regexp.js';

const checkStringArray = expectArray(expectString());
const checkKernelModuleName = expectString((field) => {
  if (/[^!-~]/.test(field.text))
    field.addWarning(`${quoteText(field.text)} contains a character that is invalid in a kernel module name`);
});
const checkRegistryTls = expectObject({ insecure: checkBoolean, insecureSkipTLSVerify: checkBoolean });
export const checkNamedReference = expectObject({ 'name!': expectString() });

const IMAGE_SOURCE_SHAPE: ObjectShape = {
  containerImage: checkDriverImage,
  registryTLS: checkRegistryTls,
  inTreeModuleToRemove: checkKernelModuleName,
  inTreeModulesToRemove: expectArray(checkKernelModuleName),
  build: expectObject({
    'dockerfileConfigMap!': checkNamedReference,
    buildArgs: expectArray(expectObject({ 'name!': expectString(), 'value!': expectString() })),
    secrets: expectArray(checkNamedReference),
    baseImageRegistryTLS: checkRegistryTls,
    kanikoParams: expectObject({ tag: expectString() }),
    selector: checkLabels,
  }),
  sign: expectObject({
    'keySecret!': checkNamedReference,
    'certSecret!': checkNamedReference,
    'filesToSign!': expectArray(expectString(checkTemplate), checkNonEmpty),
    unsignedImage: expectString(checkTemplate),
    unsignedImageRegistryTLS: checkRegistryTls,
  }),
};

const checkKernelMapping = expectObject(
  { ...IMAGE_SOURCE_SHAPE, literal: expectString(), regexp: expectString() },
  (field) => {
    const [literal, regexp] = [field.at('literal'), field.at('regexp')];
    if (literal.isSet && regexp.isSet) field.addError('has both regexp and literal: keep one');
    if (!literal.isSet && !regexp.isSet) field.addError('needs a regexp or a literal');
    if (literal.text.endsWith('+'))
      literal.addWarning('never matches, since a trailing "+" is removed from the kernel release before matching');
    if (/[^!-~]/.test(literal.text))
      literal.addWarning('never matches, since it has a space or a character outside ASCII');
  },
);

const checkModprobeArgs = expectObject({
  load: expectArray(expectString(), checkNonEmpty),
  unload: expectArray(expectString(), checkNonEmpty),
});

const checkCleanAbsolutePath = createSyntaxCheck(
  (path) => path.startsWith('/') && [cleanPath(path), `${cleanPath(path)}/`].includes(path),
  'an absolute path without ".", ".." or repeated slashes',
);

const checkModprobe = expectObject(
  {
    moduleName: checkKernelModuleName,
    parameters: checkStringArray,
    dirName: expectString(),
    args: checkModprobeArgs,
    rawArgs: checkModprobeArgs,
    firmwarePath: expectString(),
    modprobedDir: allowEmpty(checkCleanAbsolutePath),
    modulesLoadingOrder: expectArray(checkKernelModuleName, expectUniqueItems()),
  },
  checkNameOrRawArgs,
  checkLoadingOrder,
);

function checkNameOrRawArgs(field: Field): void {
  const rawActions = ['load', 'unload'].filter((action) => field.at('rawArgs', action).isPresent);
  if (field.at('moduleName').isSet) {
    if (rawActions.length > 0) field.at('rawArgs').addError('cannot be set together with moduleName');
  } else if (rawActions.length < 2) field.addError('needs a moduleName, or else both rawArgs.load and rawArgs.unload');
}

function checkLoadingOrder(field: Field): void {
  const [order, name] = [field.at('modulesLoadingOrder'), field.at('moduleName')];
  if (!Array.isArray(order.value)) return;
  if (order.value.length < 2) order.addError('needs two or more modules');
  else if (!name.isSet) order.addError('needs a moduleName');
  else if (order.at(0).text !== name.text) order.addError(`must start with the moduleName, ${quoteText(name.text)}`);
}

function checkMappingImages(container: Field): void {
  const hasDefaultImage = container.at('containerImage').isSet;
  for (const image of container.at('kernelMappings').items.map((item) => item.at('containerImage'))) {
    if (!hasDefaultImage && !image.isSet) image.addError('is required, since the container has no containerImage');
    else if (!image.isPresent)
      image.addWarning(`KMM's own CRD requires this key: write "" to use the container's image`);
  }
}

function checkInTreeFields(container: Field): void {
  for (const imageSource of [container, ...container.at('kernelMappings').items]) {
    const [singularField, pluralField] = [
      imageSource.at('inTreeModuleToRemove'),
      imageSource.at('inTreeModulesToRemove'),
    ];
    if (singularField.isSet && (pluralField.isPresent || container.at('inTreeModulesToRemove').isPresent)) {
      singularField.addError('cannot be mixed with inTreeModulesToRemove: use only inTreeModulesToRemove');
    } else if (imageSource !== container && pluralField.isPresent && container.at('inTreeModuleToRemove').isSet) {
      pluralField.addError(
        "cannot be mixed with the container's inTreeModuleToRemove: use inTreeModulesToRemove there too",
      );
    }
  }
}

function checkSignedFilePaths(container: Field): void {
  const dirName = container.at('modprobe', 'dirName');
  const prefix = `${dirName.isPresent ? dirName.text : '/opt'}/`;
  for (const imageSource of [container, ...container.at('kernelMappings').items]) {
    for (const file of imageSource.at('sign', 'filesToSign').items) {
      if (!cleanPath(file.text).startsWith(prefix))
        file.addError(`must be under modprobe.dirName, so it must start with ${quoteText(prefix)}`);
    }
  }
}

export const checkModuleLoader: FieldCheck = expectObject({
  'container!': expectObject(
    {
      ...IMAGE_SOURCE_SHAPE,
      'kernelMappings!': expectArray(
        checkKernelMapping,
        checkNonEmpty,
        expectMaxItems(VALIDATION_LIMITS.mappings),
        checkRegexps,
      ),
      'modprobe!': checkModprobe,
      version: checkLabelValue,
      imagePullPolicy: checkPullPolicy,
    },
    checkMappingImages,
    checkInTreeFields,
    checkSignedFilePaths,
  ),
  serviceAccountName: expectString(),
});

import { expandTemplate, IMAGE_VARIABLES, inspectTemplate } from '../plan/template.js';
import { type FieldCheck, allowEmpty, formatSpellingHint, expectString } from './checks.js';
import { quoteText } from './field.js';

const SAMPLE_VARIABLES = new Map(IMAGE_VARIABLES.map((name) => [name, '1']));

export const checkTemplate: FieldCheck = (field) => {
  const { hasUnclosedBrace, requiredVariables } = inspectTemplate(field.text);
  if (hasUnclosedBrace) field.addError('has a "${" that is never closed');
  for (const name of new Set(requiredVariables)) {
    if (SAMPLE_VARIABLES.has(name)) continue;
    field.addWarning(
      `the variable ${quoteText(name)} is unknown, and expands to nothing${formatSpellingHint(name, IMAGE_VARIABLES)}`,
    );
  }
};

/**
 * KMM on the spoke validates the expanded image, and accepts any colon as a tag separator, including a registry port's.
 */
const checkImageTag: FieldCheck = (field) => {
  const image = expandTemplate(field.text, SAMPLE_VARIABLES);
  if (!/[:@]/.test(image)) field.addError(`${quoteText(field.text)} needs a tag or a digest`);
  else if (!/[:@]/.test(image.slice(image.lastIndexOf('/') + 1)))
    field.addWarning('has no tag or digest, so it means "latest"');
  if (/[^\w.:/@[\]-]/.test(image))
    field.addWarning(`${quoteText(field.text)} contains a character that is invalid in an image reference`);
};

export const checkDriverImage: FieldCheck = allowEmpty(expectString(checkTemplate, checkImageTag));

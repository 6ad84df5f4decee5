import type { ArgumentMetadata, PipeTransform } from '@nestjs/common';
import type { z } from 'zod';
import { ServiceError } from '#fleet/service-error.js';
import { formatList } from '#fleet/text.js';
import { readRequestBody } from './body.js';

/**
 * Validates each parameter against the schema that its route declares.
 * A body is still an unread stream at this point, so it uses no memory until the request is authorized.
 */
export class SchemaValidationPipe implements PipeTransform {
  transform(input: unknown, { type, data, schema }: ArgumentMetadata): unknown {
    if (!schema) return input;
    const validateValue = (value: unknown): unknown => {
      const result = (schema as z.ZodType).safeParse(value, { reportInput: true });
      if (result.success) return result.data;
      throw new ServiceError(
        'invalid',
        formatList(result.error.issues.map((issue) => formatIssue(issue, data ?? type))),
      );
    };
    return type === 'body' ? readRequestBody(input).then(validateValue) : validateValue(input);
  }
}

function formatIssue(issue: z.core.$ZodIssue, parameterName: string): string {
  if (issue.code === 'unrecognized_keys') {
    return `Unknown ${parameterName === 'query' ? 'parameter' : 'field'}: ${formatList(issue.keys)}`;
  }
  const name = issue.path.filter((pathSegment) => typeof pathSegment === 'string').join('.') || parameterName;
  if (issue.code === 'invalid_value') return `${name}: must be one of ${issue.values.join(', ')}`;
  if (
    parameterName === 'query' &&
    issue.code === 'invalid_type' &&
    issue.expected === 'string' &&
    Array.isArray(issue.input)
  )
    return `${name}: must not be repeated`;
  return `${name}: ${issue.message}`;
}

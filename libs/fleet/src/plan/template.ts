/** KMM's image templates, which use the syntax of the Go envsubst library. */

export type TemplateVariables = ReadonlyMap<string, string>;

const NAME_PATTERN = String.raw`[\p{L}\p{Nd}_]+`;
const REFERENCE_PATTERN = new RegExp(String.raw`\$(?:\$|(${NAME_PATTERN})|\{([^}\r\n]*)(\}?))`, 'gu');
const BRACED_PATTERN = new RegExp(String.raw`^(${NAME_PATTERN})(?:(:?[-=+])(.*))?`, 'u');
const SINGLE_VARIABLE_PATTERN = new RegExp(String.raw`^\$(${NAME_PATTERN})$`, 'u');

const KERNEL_VARIABLES = ['KERNEL_FULL_VERSION', 'KERNEL_VERSION', 'KERNEL_XYZ', 'KERNEL_X', 'KERNEL_Y', 'KERNEL_Z'];
export const IMAGE_VARIABLES = [...KERNEL_VARIABLES, 'MOD_NAME', 'MOD_NAMESPACE'];

/** Returns undefined if `kernel` has fewer than three version components. KMM does not map such a kernel. */
export function getKernelVariables(kernel: string): TemplateVariables | undefined {
  const version = kernel.replace(/[^A-Za-z0-9._-]/gu, '_');
  const versionComponents = version.split(/[.-]/, 3);
  if (versionComponents.length < 3) return undefined;
  const values = [version, version, versionComponents.join('.'), ...versionComponents];
  return new Map(KERNEL_VARIABLES.map((name, index) => [name, values[index]!]));
}

export function expandTemplate(template: string, variables: TemplateVariables): string {
  return template.replace(REFERENCE_PATTERN, (match, unbracedName?: string, bracedExpression?: string) => {
    if (unbracedName !== undefined) return unbracedName === '_' ? match : (variables.get(unbracedName) ?? '');
    if (bracedExpression === undefined) return '$';
    const [, name, operator, operand] = BRACED_PATTERN.exec(bracedExpression) ?? [];
    return name === undefined ? match : substituteVariable(variables.get(name), operator, operand, variables);
  });
}

function substituteVariable(
  value: string | undefined,
  operator = '',
  operand = '',
  variables: TemplateVariables,
): string {
  if (operand === '') return value ?? '';
  // `operand` is either a single variable reference or literal text.
  const variable = SINGLE_VARIABLE_PATTERN.exec(operand)?.[1];
  const expandedOperand = variable === undefined ? operand : (variables.get(variable) ?? '');
  if (operator.endsWith('+')) return value === undefined ? '' : expandedOperand;
  return operator.startsWith(':') ? value || expandedOperand : (value ?? expandedOperand);
}

export interface TemplateSyntax {
  hasUnclosedBrace: boolean;
  /** Variables that are referenced without a default value. */
  requiredVariables: string[];
}

export function inspectTemplate(template: string): TemplateSyntax {
  const syntax: TemplateSyntax = { hasUnclosedBrace: false, requiredVariables: [] };
  for (const [, unbracedName, bracedExpression, closingBrace] of template.matchAll(REFERENCE_PATTERN)) {
    if (bracedExpression !== undefined && !closingBrace) syntax.hasUnclosedBrace = true;
    const [, name = unbracedName, operator] = BRACED_PATTERN.exec(bracedExpression ?? '') ?? [];
    if (name !== undefined && operator === undefined) syntax.requiredVariables.push(name);
  }
  return syntax;
}

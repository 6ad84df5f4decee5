import { AGENT_WORK_NAME } from '#fleet/agent/names.js';
import type { Problem } from './reports.js';

/** An agent problem has no targets, and its `module` is `AGENT_WORK_NAME`. */
export const isAgentProblem = ({ module }: Pick<Problem, 'module'>): boolean => module === AGENT_WORK_NAME;

import { AgentQueries } from './agent-queries.js';
import { AgentStatusReconciler } from './agent-status-reconciler.js';
import { AgentStore } from './agent-store.js';
import { AgentWorkReconciler } from './agent-work-reconciler.js';
import { DeletedWorkStore } from './deleted-work-store.js';
import { InstructionIndex } from './instruction-index.js';
import { ReportFilter } from './report-filter.js';
import { RequirementIndex } from './requirement-index.js';

export const AGENT_PROVIDERS = [
  AgentStore,
  RequirementIndex,
  InstructionIndex,
  DeletedWorkStore,
  AgentQueries,
  ReportFilter,
  AgentWorkReconciler,
  AgentStatusReconciler,
];

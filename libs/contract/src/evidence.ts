import type { Target } from './fleet.js';

export const EVIDENCE_DESCRIPTIONS: Record<Target['evidence'], string> = {
  Nodes: "Nodes (the agent's report)",
  Counts: 'Counts (from KMM, which do not detect a reboot)',
};

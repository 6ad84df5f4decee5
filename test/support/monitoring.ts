import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { CHART_DIRECTORY } from './chart.js';

export interface AlertRule {
  alert: string;
  expr: string;
}

interface Dashboard {
  templating: { list: { type: string; query: string }[] };
  panels: { targets: { expr: string }[] }[];
}

const readMonitoringFile = (file: string): unknown =>
  load(readFileSync(join(CHART_DIRECTORY, 'monitoring', file), 'utf8'));

export function readAlertRules(): AlertRule[] {
  return (readMonitoringFile('alerts.yaml') as { groups: { rules: AlertRule[] }[] }).groups.flatMap(
    ({ rules }) => rules,
  );
}

export function readPanelQueries(): string[] {
  return (readMonitoringFile('grafana.json') as Dashboard).panels.flatMap(({ targets }) =>
    targets.map(({ expr }) => expr),
  );
}

/** Returns every query of the alerts and the Grafana dashboard. */
export function readMonitoringQueries(): string[] {
  const variables = (readMonitoringFile('grafana.json') as Dashboard).templating.list.map(({ query }) => query);
  return [...readAlertRules().map(({ expr }) => expr), ...readPanelQueries(), ...variables];
}

/** Returns the metrics, labels and label values that `queries` select and `scrape` does not contain. */
export function findUnmatchedSelectors(queries: readonly string[], metricsText: string): string[] {
  const exportedSelectors = new Set(extractSelectors(metricsText.replace(/^#.*$/gm, '')));
  return [...new Set(queries.flatMap(extractSelectors))].filter(
    (selector) => !exportedSelectors.has(selector) && !TARGET_LABEL_PATTERN.test(selector),
  );
}

/** Prometheus adds these labels when it scrapes. */
const TARGET_LABEL_PATTERN = /\{(job|namespace)=/;

/** Returns each `metric`, `metric{label=}` and `metric{label=value}` in `text`. A Grafana variable matches any value. */
function extractSelectors(text: string): string[] {
  return [...text.matchAll(/(modfleet_\w+)(?:\{(.*?)\})?/g)].flatMap(([, metric = '', matchers = '']) => [
    metric,
    ...[...matchers.matchAll(/(\w+)[=!~]+"(.*?)"/g)].flatMap(([, label = '', values = '']) =>
      ['', ...values.split('|').filter((value) => !value.startsWith('$'))].map(
        (value) => `${metric}{${label}=${value}}`,
      ),
    ),
  ]);
}

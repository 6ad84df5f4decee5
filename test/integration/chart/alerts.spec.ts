import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { renderChart } from '#test/chart.js';
import { readAlertRules, readMonitoringQueries, readPanelQueries } from '#test/monitoring.js';
import { describeWithTools, requireTool } from '#test/tools.js';

/** Builds an input series for replica `a` or `b`, in promtool's notation. One step is one scrape interval. */
const buildSeries = (pod, metric, values, labels = '') => ({
  series: `modfleet_${metric}{namespace="fleet",job="modfleet",pod="${pod}",${labels}}`,
  values,
});
const buildReplicaSeries = (...args) => ['a', 'b'].map((pod) => buildSeries(pod, ...args));
const repeatValue = (value) => `${value}+0x800`;
const buildTargetSeries = (state, count) =>
  buildReplicaSeries('targets', repeatValue(count), `module="gpu",state="${state}"`);
const buildSilencedSeries = (state, values) =>
  buildReplicaSeries('silenced_targets', values, `module="gpu",state="${state}"`);
const buildPhaseSeries = (name, values = repeatValue(1)) =>
  buildReplicaSeries('rollout_phase', values, `module="gpu",phase="${name}"`);
const LEADER_SERIES = [buildSeries('a', 'leader', repeatValue(1)), buildSeries('b', 'leader', repeatValue(0))];

/** Columns: scenario, input series, alert name, a time before it fires, a time when it fires, and its summary. */
const FIRING_SCENARIOS = [
  [
    'the hub becomes unreachable at 60 s',
    [
      ...LEADER_SERIES,
      ...buildReplicaSeries('stale', '0+0x17 1+0x20'),
      ...buildReplicaSeries('view_age_seconds', '3+0x11 0+5x20'),
    ],
    'ViewStale',
    '80s',
    '85s',
    /is stale/,
  ],
  [
    'the view becomes stale at 60 s',
    [...LEADER_SERIES, ...buildReplicaSeries('stale', '0+0x11 1+0x20')],
    'ViewStale',
    '55s',
    '65s',
    /is stale/,
  ],
  [
    'the only replica exits at 60 s',
    [buildSeries('a', 'leader', '1+0x11 stale')],
    'CollectorDown',
    '70s',
    '80s',
    /No modfleet replica/,
  ],
  [
    'there is no leader from 60 s',
    [buildSeries('a', 'leader', '1+0x11 0+0x20'), LEADER_SERIES[1]],
    'CollectorDown',
    '70s',
    '80s',
    /is the leader/,
  ],
  [
    'a driver fails',
    [...LEADER_SERIES, ...buildTargetSeries('Failed', 2), ...buildTargetSeries('Degraded', 1)],
    'ModuleFailing',
    '4m',
    '6m',
    /gpu .* on 3 /,
  ],
  [
    'a driver fails on three clusters, of which two are silenced',
    [...LEADER_SERIES, ...buildTargetSeries('Failed', 3), ...buildSilencedSeries('Failed', repeatValue(2))],
    'ModuleFailing',
    '4m',
    '6m',
    /gpu .* on 1 /,
  ],
  [
    'the silence of a failed cluster expires at 10 m',
    [...LEADER_SERIES, ...buildTargetSeries('Failed', 1), ...buildSilencedSeries('Failed', '1+0x9 0+0x30')],
    'ModuleFailing',
    '14m',
    '16m',
    /gpu .* on 1 /,
  ],
  [
    'delivery is blocked',
    [...LEADER_SERIES, ...buildTargetSeries('Blocked', 4)],
    'ModuleBlocked',
    '29m',
    '31m',
    /gpu .* to 4 /,
  ],
  [
    'clusters are unreachable',
    [...LEADER_SERIES, ...buildTargetSeries('Unreachable', 5)],
    'ClustersUnreachable',
    '14m',
    '16m',
    /gpu .* on 5 /,
  ],
  [
    'agents do not start',
    [...LEADER_SERIES, ...buildReplicaSeries('agent_problems', repeatValue(6), 'reason="AgentUnavailable"')],
    'AgentNotRunning',
    '14m',
    '16m',
    /on 6 .*AgentUnavailable/,
  ],
  [
    'a removal hangs',
    [...LEADER_SERIES, ...buildTargetSeries('Removing', 1)],
    'RemovalStuck',
    '59m',
    '61m',
    /gpu .* from 1 /,
  ],
  [
    'a rollout halts',
    [...LEADER_SERIES, ...buildPhaseSeries('Halted', '0+0x11 1+0x30')],
    'RolloutStopped',
    '55s',
    '2m',
    /gpu is Halted/,
  ],
  [
    'a rollout is rolled back',
    [...LEADER_SERIES, ...buildPhaseSeries('RolledBack', '0+0x11 1+0x30')],
    'RolloutStopped',
    '55s',
    '2m',
    /is RolledBack/,
  ],
  [
    'a wave is not approved',
    [...LEADER_SERIES, ...buildPhaseSeries('AwaitingApproval')],
    'RolloutAwaitingApproval',
    '59m',
    '61m',
    /gpu has waited/,
  ],
  [
    'removals are held',
    [...LEADER_SERIES, ...buildReplicaSeries('held_removals', repeatValue(7), 'module="gpu"')],
    'RemovalsHeld',
    '4m',
    '6m',
    /^7 .* gpu/,
  ],
  [
    'one replica cannot reach the database',
    [
      ...LEADER_SERIES,
      buildSeries('a', 'database_up', repeatValue(1)),
      buildSeries('b', 'database_up', repeatValue(0)),
    ],
    'DatabaseDown',
    '30s',
    '2m',
    /database/,
  ],
  [
    'the database returns errors',
    [...LEADER_SERIES, buildSeries('a', 'database_errors_total', '0+1x800')],
    'DatabaseErrors',
    '9m',
    '12m',
    /errors/,
  ],
  [
    'writes fail',
    [...LEADER_SERIES, buildSeries('a', 'write_errors_total', '0+1x800')],
    'WritesFailing',
    '14m',
    '17m',
    /writes/,
  ],
  [
    'watches fail',
    [...LEADER_SERIES, buildSeries('b', 'watch_errors_total', '0+1x800')],
    'WatchesFailing',
    '14m',
    '17m',
    /watches/,
  ],
  [
    'the queue depth stays high',
    [...LEADER_SERIES, buildSeries('a', 'queue_depth', repeatValue(1500))],
    'QueueBacklog',
    '14m',
    '16m',
    /^1500 /,
  ],
] as const;

const NON_FIRING_SCENARIOS = [
  [
    'a healthy fleet',
    [
      ...LEADER_SERIES,
      ...buildReplicaSeries('stale', repeatValue(0)),
      ...buildTargetSeries('Healthy', 9),
      ...buildTargetSeries('Failed', 0),
      ...buildPhaseSeries('Complete'),
      ...buildPhaseSeries('Halted', repeatValue(0)),
    ],
  ],
  ['a failover', [buildSeries('a', 'leader', '1+0x11 stale'), buildSeries('b', 'leader', '0+0x14 1+0x800')]],
  [
    'a replica that is starting',
    [...LEADER_SERIES, buildSeries('a', 'stale', repeatValue(0)), buildSeries('b', 'stale', '1+0x5 0+0x800')],
  ],
  ['a single failed write', [...LEADER_SERIES, buildSeries('a', 'write_errors_total', '0+0x11 1+0x800')]],
  [
    "another installation's faults",
    [...LEADER_SERIES, { series: 'modfleet_stale{namespace="other",job="modfleet"}', values: repeatValue(1) }],
  ],
] as const;

describeWithTools(['helm', 'promtool'], 'the alerts and the Grafana dashboard', () => {
  let directory: string;
  let objects;
  const writeJsonFile = (name, content) => (
    writeFileSync(join(directory, name), JSON.stringify(content)),
    join(directory, name)
  );
  function runPromtool(...args) {
    const { status, stdout, stderr } = spawnSync(requireTool('promtool'), args, { encoding: 'utf8' });
    return { status, output: stdout + stderr };
  }
  const runRuleTest = (input_series, checks, interval = '5s') =>
    runPromtool(
      'test',
      'rules',
      writeJsonFile('test.yaml', {
        rule_files: ['rules.yaml'],
        evaluation_interval: interval,
        tests: [{ interval, input_series, ...checks }],
      }),
    );
  const SUCCESS_RESULT = { status: 0, output: expect.any(String) };

  beforeAll(async () => {
    directory = mkdtempSync(join(tmpdir(), 'modfleet-alerts-'));
    objects = await renderChart({
      namespace: 'fleet',
      values: { monitoring: { alerts: true, grafanaDashboard: true } },
    });
    writeJsonFile('rules.yaml', objects.find(({ kind }) => kind === 'PrometheusRule').spec);
  });
  afterAll(() => rmSync(directory, { recursive: true }));

  test.each(FIRING_SCENARIOS)(
    'when %s, exactly one alert fires, and not early',
    (_, series, name, inactiveAt, firingAt, summary) => {
      // A 1 m step makes long `for` durations faster to evaluate.
      const evaluationInterval = inactiveAt.endsWith('m') ? '1m' : '5s';
      const firingQuery = 'count by (alertname, namespace) (ALERTS{alertstate="firing"})';
      const expectedSample = { labels: `{alertname="Modfleet${name}",namespace="fleet"}`, value: 1 };
      const promql_expr_test = [
        { expr: firingQuery, eval_time: inactiveAt, exp_samples: [] },
        { expr: firingQuery, eval_time: firingAt, exp_samples: [expectedSample] },
      ];
      expect(runRuleTest(series, { promql_expr_test }, evaluationInterval)).toEqual(SUCCESS_RESULT);

      // With no `exp_alerts`, promtool fails and prints the alert that fired.
      const { output } = runRuleTest(
        series,
        { alert_rule_test: [{ alertname: `Modfleet${name}`, eval_time: firingAt }] },
        evaluationInterval,
      );
      expect(/summary="(.*?)"/.exec(output)?.[1]).toMatch(summary);
    },
  );

  test.each(NON_FIRING_SCENARIOS)('%s fires no alert', (_, series) => {
    const promql_expr_test = [
      { expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: '20m', exp_samples: [] },
    ];
    expect(runRuleTest(series, { promql_expr_test })).toEqual(SUCCESS_RESULT);
  });

  test('silenced targets fire no alert, in any state', () => {
    const series = [
      ...LEADER_SERIES,
      ...['Failed', 'Degraded', 'Blocked', 'Unreachable', 'Removing'].flatMap((state) => [
        ...buildTargetSeries(state, 2),
        ...buildSilencedSeries(state, repeatValue(2)),
      ]),
      ...['agent_problems', 'silenced_agent_problems'].flatMap((metric) =>
        buildReplicaSeries(metric, repeatValue(1), 'reason="AgentUnavailable"'),
      ),
    ];
    const promql_expr_test = [{ expr: 'ALERTS', eval_time: '2h', exp_samples: [] }];
    expect(runRuleTest(series, { promql_expr_test }, '1m')).toEqual(SUCCESS_RESULT);
  });

  test('ModfleetRemovalStuck does not describe an offline spoke, whose targets are Unreachable', () => {
    const { annotations } = readAlertRules().find(({ alert }) => alert === 'ModfleetRemovalStuck');
    expect(annotations.description).toMatch(/^The cluster is available/);
  });

  test('an alert links to its unsilenced clusters', () => {
    const series = [...LEADER_SERIES, ...buildTargetSeries('Failed', 1)];
    const checks = { alert_rule_test: [{ alertname: 'ModfleetModuleFailing', eval_time: '6m' }] };
    expect(runRuleTest(series, checks, '1m').output).toContain(
      'dashboard_url="https://localhost:8080/targets?module=gpu&state=Failed,Degraded&silenced=false"',
    );
  });

  test.each([
    [undefined, 'https://fleet.example.com/'],
    ['https://proxy.example.com:8443/', 'https://proxy.example.com:8443/'],
  ])('with an ingress and externalUrl %s, every fleet alert links to %s', async (externalUrl, expectedPrefix) => {
    const values = { ingress: { enabled: true, host: 'fleet.example.com' }, monitoring: { alerts: true, externalUrl } };
    const { spec } = (await renderChart({ values })).find(({ kind }) => kind === 'PrometheusRule');
    const { rules } = spec.groups.find(({ name }) => name === 'modfleet-fleet');
    const prefixes = rules.map(({ annotations }) => /^.*?\w\/(?=\w)/.exec(annotations.dashboard_url)?.[0]);
    expect(new Set(prefixes)).toEqual(new Set([expectedPrefix]));
  });

  test('every alert is tested above, and the docs explain each alert and metric', () => {
    const names = readAlertRules().map(({ alert }) => alert);
    expect(new Set(FIRING_SCENARIOS.map(([, , name]) => `Modfleet${name}`))).toEqual(new Set(names));
    const manualText = readFileSync('docs/monitoring.md', 'utf8');
    const metrics = readMonitoringQueries()
      .join()
      .match(/modfleet_\w+/g);
    expect([...names, ...metrics].filter((name) => !manualText.includes(name))).toEqual([]);
  });

  test("the ConfigMap contains every panel, and Prometheus accepts each panel's query", () => {
    const { data } = objects.find(({ metadata }) => metadata.labels?.grafana_dashboard);
    expect(JSON.parse(data['modfleet.json']).panels.flatMap(({ targets }) => targets)).toHaveLength(
      readPanelQueries().length,
    );
    const rules = readPanelQueries().map((query, index) => ({
      record: `panel_${index}`,
      expr: query.replace('$__rate_interval', '1m'),
    }));
    expect(
      runPromtool('check', 'rules', writeJsonFile('panels.yaml', { groups: [{ name: 'panels', rules }] })),
    ).toEqual(SUCCESS_RESULT);
  });
});

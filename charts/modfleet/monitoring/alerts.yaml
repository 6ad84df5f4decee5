# Every replica exports the same fleet metrics, so aggregate them with `max`, never `sum`.
# `X - silenced or X` also covers a replica that does not export the silenced counts, as during an upgrade.
groups:
  - name: modfleet-view
    interval: 1s
    rules:
      - alert: ModfleetViewStale
        # Replicas share one view, so `min` ignores a single replica that cannot read it, such as during startup.
        # The 23 s threshold allows one scrape and one evaluation within 30 s of the fault.
        expr: min by (namespace) (modfleet_stale{job="modfleet"}) == 1 or min by (namespace) (modfleet_view_age_seconds{job="modfleet"}) > 23
        labels: { severity: critical }
        annotations:
          summary: modfleet's view of the fleet is stale, so its other alerts are unreliable.
          description: The hub or the database is unreachable, or there is no leader. The pod logs contain the cause.
      - alert: ModfleetCollectorDown
        expr: max by (namespace) (modfleet_leader{job="modfleet"} or 0 * absent(modfleet_leader{job="modfleet"})) == 0
        # Longer than a failover from a killed leader.
        for: 15s
        labels: { severity: critical }
        annotations:
          summary: No modfleet replica is the leader, or none can be scraped.
          description: Delivery and status collection may have stopped. Loaded drivers are not affected.

  - name: modfleet-fleet
    rules:
      - alert: ModfleetModuleFailing
        expr: sum by (namespace, module) (max by (namespace, module, state) (modfleet_targets{job="modfleet", state=~"Failed|Degraded"} - modfleet_silenced_targets{job="modfleet", state=~"Failed|Degraded"} or modfleet_targets{job="modfleet", state=~"Failed|Degraded"})) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.module }} is Failed or Degraded on {{ $value }} cluster(s).'
          description: '`modfleet get problems {{ $labels.module }} -o wide` lists the causes.'
          dashboard_url: 'https://localhost:8080/targets?module={{ $labels.module | urlquery }}&state=Failed,Degraded&silenced=false'
      - alert: ModfleetModuleBlocked
        expr: max by (namespace, module) (modfleet_targets{job="modfleet", state="Blocked"} - modfleet_silenced_targets{job="modfleet", state="Blocked"} or modfleet_targets{job="modfleet", state="Blocked"}) > 0
        # Allows time for an image build.
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.module }} cannot be delivered to {{ $value }} cluster(s).'
          description: '`modfleet get problems {{ $labels.module }} -o wide` lists the causes.'
          dashboard_url: 'https://localhost:8080/targets?module={{ $labels.module | urlquery }}&state=Blocked&silenced=false'
      - alert: ModfleetClustersUnreachable
        expr: max by (namespace, module) (modfleet_targets{job="modfleet", state="Unreachable"} - modfleet_silenced_targets{job="modfleet", state="Unreachable"} or modfleet_targets{job="modfleet", state="Unreachable"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The status of {{ $labels.module }} is unknown on {{ $value }} cluster(s).'
          description: OCM reports these clusters as unavailable. A driver that crashes nodes can cause this.
          dashboard_url: 'https://localhost:8080/targets?module={{ $labels.module | urlquery }}&state=Unreachable&silenced=false'
      - alert: ModfleetAgentNotRunning
        expr: max by (namespace, reason) (modfleet_agent_problems{job="modfleet"} - modfleet_silenced_agent_problems{job="modfleet"} or modfleet_agent_problems{job="modfleet"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "modfleet's agent is not in place on {{ $value }} cluster(s): {{ $labels.reason }}."
          description: '`modfleet get problems modfleet-agent -o wide` lists the causes. Loaded drivers are not affected.'
          dashboard_url: 'https://localhost:8080/problems?module=modfleet-agent'
      - alert: ModfleetRemovalStuck
        expr: max by (namespace, module) (modfleet_targets{job="modfleet", state="Removing"} - modfleet_silenced_targets{job="modfleet", state="Removing"} or modfleet_targets{job="modfleet", state="Removing"}) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.module }} is still being removed from {{ $value }} cluster(s).'
          description: The cluster is available, but cannot unload the driver, or its KMM or work agent has stopped.
          dashboard_url: 'https://localhost:8080/targets?module={{ $labels.module | urlquery }}&state=Removing&silenced=false'
      - alert: ModfleetRolloutStopped
        expr: max by (namespace, module, phase) (modfleet_rollout_phase{job="modfleet", phase=~"Halted|RollingBack|RolledBack"}) == 1
        labels: { severity: critical }
        annotations:
          summary: 'The rollout of {{ $labels.module }} is {{ $labels.phase }}.'
          description: '`modfleet rollout status {{ $labels.module }}` lists the clusters that failed.'
          dashboard_url: 'https://localhost:8080/modules/{{ $labels.module | urlquery }}'
      - alert: ModfleetRolloutAwaitingApproval
        expr: max by (namespace, module) (modfleet_rollout_phase{job="modfleet", phase="AwaitingApproval"}) == 1
        for: 1h
        labels: { severity: info }
        annotations:
          summary: 'The rollout of {{ $labels.module }} has waited an hour for approval.'
          description: '`modfleet rollout approve {{ $labels.module }}` opens the next wave.'
          dashboard_url: 'https://localhost:8080/modules/{{ $labels.module | urlquery }}'
      - alert: ModfleetRemovalsHeld
        expr: max by (namespace, module) (modfleet_held_removals{job="modfleet"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} cluster(s) have a pending removal of {{ $labels.module }}, which exceeds its maxRemovals.'
          description: 'Revert the change that deselected them, or run the approve command that `modfleet rollout status {{ $labels.module }}` prints.'
          dashboard_url: 'https://localhost:8080/modules/{{ $labels.module | urlquery }}'

  - name: modfleet-service
    rules:
      - alert: ModfleetDatabaseDown
        expr: min by (namespace) (modfleet_database_up{job="modfleet"}) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: modfleet cannot reach its database.
          description: Delivery continues, but REST requests fail or are stale, and history has a gap.
      - alert: ModfleetDatabaseErrors
        expr: sum by (namespace) (rate(modfleet_database_errors_total{job="modfleet"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: modfleet's database keeps returning errors.
          description: Its disk may be full, or it may have failed over to a read-only server.
      - alert: ModfleetWritesFailing
        expr: sum by (namespace) (rate(modfleet_write_errors_total{job="modfleet"}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The hub keeps rejecting modfleet's writes.
          description: The leader's log, and targets with the reason WriteRefused, contain the API server's response.
      - alert: ModfleetWatchesFailing
        expr: sum by (namespace) (rate(modfleet_watch_errors_total{job="modfleet"}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: modfleet's watches on the hub keep failing.
          description: The log contains the resource and the cause.
      - alert: ModfleetQueueBacklog
        expr: max by (namespace) (modfleet_queue_depth{job="modfleet"}) > 1000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} items are pending in the work queues of modfleet.'
          description: The API server is slow or throttling, or the leader lacks CPU.

# Every replica reports the same stored gauges, and only one holds a lease: hence `max by (cluster)`.
groups:
  - name: ebbtide
    rules:
      - alert: EbbtideDrainStuck
        expr: max by (cluster) (ebbtide_stuck_seconds) > 15 * 60
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A drain in {{ $labels.cluster }} has been stuck for over 15 minutes
          description: Ebbtide's dashboard and `ebbtide status` show what blocks it, and the remedy.
      - alert: EbbtideNoLeader
        expr: max by (cluster) (ebbtide_lease_held) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: No replica holds the lease of {{ $labels.cluster }}
          description: Its drains do not move. Check that the replicas can write to Postgres.
      - alert: EbbtideClusterUnreachable
        expr: max by (cluster) (ebbtide_watches_healthy) == 0 and max by (cluster) (ebbtide_lease_held) == 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Ebbtide cannot watch {{ $labels.cluster }}
          description: Its drains do not move while their timeouts run. Check its API server, and Ebbtide's credentials.
      - alert: EbbtideDown
        expr: absent(ebbtide_lease_held)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No replica of Ebbtide is being scraped
          description: The other alerts cannot fire. Check the replicas, and Prometheus's targets.

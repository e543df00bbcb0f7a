# Each check lists all that is firing, so it also shows that the other alerts are quiet.
rule_files: [alerts.yml]
tests:
  # A stuck drain is one alert, however many replicas report it.
  - interval: 1m
    input_series:
      - series: ebbtide_lease_held{cluster="prod", instance="a"}
        values: 1+0x21
      - series: ebbtide_stuck_seconds{cluster="prod", instance="a"}
        values: 0+60x20 0
      - series: ebbtide_stuck_seconds{cluster="prod", instance="b"}
        values: 0+60x20 0
    promql_expr_test:
      - eval_time: 15m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 17m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EbbtideDrainStuck", cluster="prod"}', value: 1}]
      - eval_time: 21m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: []

  # A standby and a handover are no alert. A lease that nobody takes is, and the cluster is not blamed.
  - interval: 1m
    input_series:
      - series: ebbtide_lease_held{cluster="prod", instance="a"}
        values: 1 1 0+0x9
      - series: ebbtide_lease_held{cluster="prod", instance="b"}
        values: 0 0 0 1 1 0+0x6
      - series: ebbtide_watches_healthy{cluster="prod", instance="a"}
        values: 1 1 0+0x9
      - series: ebbtide_watches_healthy{cluster="prod", instance="b"}
        values: 0 0 0 1 1 0+0x6
    promql_expr_test:
      - eval_time: 1m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 2m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 6m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EbbtideNoLeader", cluster="prod"}', value: 1}]
      - eval_time: 10m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EbbtideNoLeader", cluster="prod"}', value: 1}]

  # Watches that break briefly are no alert. Watches that stay broken are.
  - interval: 1m
    input_series:
      - series: ebbtide_lease_held{cluster="prod", instance="a"}
        values: 1+0x9
      - series: ebbtide_watches_healthy{cluster="prod", instance="a"}
        values: 1 0 0 1 0+0x5
      - series: ebbtide_watches_healthy{cluster="prod", instance="b"}
        values: 0+0x9
    promql_expr_test:
      - eval_time: 2m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 7m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EbbtideClusterUnreachable", cluster="prod"}', value: 1}]

  # The last replica goes away.
  - interval: 1m
    input_series:
      - series: ebbtide_lease_held{cluster="prod", instance="a"}
        values: 1 1 stale
    promql_expr_test:
      - eval_time: 3m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 5m
        expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        exp_samples: [{labels: '{alertname="EbbtideDown"}', value: 1}]

# For `promtool test rules`. Each case reads the series ALERTS, and so says which alerts fire and which do not.
rule_files: [../../examples/monitoring/alerts.yml]
evaluation_interval: 5m

tests:
  - name: Temporal comes back empty under a new worker, and days later the file is applied
    interval: 5m
    input_series:
      - { series: 'stocktake_configuration_enabled{instance="old", bucket="a", id="x"}', values: 1x11 stale }
      - { series: 'stocktake_configuration_enabled{instance="new", bucket="a", id="x"}', values: _x900 1x20 }
      - { series: 'stocktake_jobs_running{instance="old"}', values: 0x11 stale }
      - { series: 'stocktake_jobs_running{instance="new"}', values: _x12 0x1000 }
    promql_expr_test:
      - { eval_time: 1h, expr: &firing 'count by (alertname, bucket) (ALERTS{alertstate="firing"})' }
      - {
          eval_time: 75m,
          expr: *firing,
          exp_samples: [&vanished { labels: '{alertname="ConfigurationsVanished"}', value: 1 }],
        }
      - { eval_time: 3d, expr: *firing, exp_samples: [*vanished] }
      - { eval_time: 76h, expr: *firing }

  - name: One configuration is disabled and then deleted, a worker is replaced, and later another vanishes
    interval: 5m
    input_series:
      - {
          series: 'stocktake_configuration_enabled{instance="old", bucket="retired", id="x"}',
          values: 1x3 stale,
        }
      - {
          series: 'stocktake_configuration_enabled{instance="new", bucket="retired", id="x"}',
          values: _x4 0 0 stale,
        }
      - {
          series: 'stocktake_configuration_enabled{instance="old", bucket="kept", id="x"}',
          values: 1x3 stale,
        }
      - {
          series: 'stocktake_configuration_enabled{instance="new", bucket="kept", id="x"}',
          values: _x4 1x400,
        }
      - {
          series: 'stocktake_configuration_enabled{instance="new", bucket="lost", id="x"}',
          values: 1x23 stale,
        }
      - { series: stocktake_jobs_running, values: 0x400 }
    promql_expr_test:
      - { eval_time: 110m, expr: *firing }
      - { eval_time: 135m, expr: *firing, exp_samples: [*vanished] }
      - { eval_time: 27h, expr: *firing }

  - name: No worker has ever given a metric
    interval: 5m
    input_series:
      - { series: 'up{job="stocktake-worker"}', values: 0x5 }
      - { series: 'up{job="another"}', values: 0x5 }
    promql_expr_test:
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - *vanished
          - { labels: '{alertname="NoInventoryWorker"}', value: 1 }
          - { labels: '{alertname="StocktakeProcessDown"}', value: 1 }

  - name: Each configuration is stale by its own schedule
    interval: 5m
    input_series:
      - { series: stocktake_jobs_running, values: 0x2400 }
      - { series: 'stocktake_configuration_enabled{bucket="daily", id="x"}', values: 1x2400 }
      - { series: 'stocktake_configuration_interval_seconds{bucket="daily", id="x"}', values: 86400x2400 }
      - {
          series: 'stocktake_configuration_last_success_timestamp_seconds{bucket="daily", id="x"}',
          values: 1x2400,
        }
      - { series: 'stocktake_configuration_enabled{bucket="weekly", id="x"}', values: 1x2400 }
      - { series: 'stocktake_configuration_interval_seconds{bucket="weekly", id="x"}', values: 604800x2400 }
      - {
          series: 'stocktake_configuration_last_success_timestamp_seconds{bucket="weekly", id="x"}',
          values: 1x2400,
        }
      - { series: 'stocktake_configuration_enabled{bucket="never", id="x"}', values: 1x2400 }
      - { series: 'stocktake_configuration_interval_seconds{bucket="never", id="x"}', values: 86400x2400 }
      - {
          series: 'stocktake_configuration_last_success_timestamp_seconds{bucket="never", id="x"}',
          values: 0x2400,
        }
      - { series: 'stocktake_configuration_enabled{bucket="disabled", id="x"}', values: 0x2400 }
      - { series: 'stocktake_configuration_interval_seconds{bucket="disabled", id="x"}', values: 86400x2400 }
      - {
          series: 'stocktake_configuration_last_success_timestamp_seconds{bucket="disabled", id="x"}',
          values: 1x2400,
        }
    promql_expr_test:
      - { eval_time: 47h, expr: *firing }
      - {
          eval_time: 50h,
          expr: *firing,
          exp_samples: [&daily { labels: '{alertname="InventoryIsStale", bucket="daily"}', value: 1 }],
        }
      - { eval_time: 191h, expr: *firing, exp_samples: [*daily] }
      - eval_time: 194h
        expr: *firing
        exp_samples:
          - *daily
          - { labels: '{alertname="InventoryIsStale", bucket="weekly"}', value: 1 }
          - { labels: '{alertname="InventoryIsStale", bucket="never"}', value: 1 }

  - name: After Friday's run the next five are a day apart, but a schedule of weekdays is not late until Tuesday
    interval: 5m
    input_series:
      - { series: stocktake_jobs_running, values: 0x1200 }
      - { series: 'stocktake_configuration_enabled{bucket="weekdays", id="x"}', values: 1x1200 }
      - {
          series: 'stocktake_configuration_interval_seconds{bucket="weekdays", id="x"}',
          values: 259200 86400x1199,
        }
      - {
          series: 'stocktake_configuration_last_success_timestamp_seconds{bucket="weekdays", id="x"}',
          values: 1x1200,
        }
    promql_expr_test:
      - { eval_time: 60h, expr: *firing }
      - {
          eval_time: 98h,
          expr: *firing,
          exp_samples: [{ labels: '{alertname="InventoryIsStale", bucket="weekdays"}', value: 1 }],
        }

  - name: A failure, a hold and a full server each fire once while they last, with two workers
    interval: 1m
    input_series:
      - { series: stocktake_jobs_running, values: 0x120 }
      - { series: 'stocktake_configuration_enabled{bucket="a", id="x"}', values: 1x120 }
      - {
          series: 'stocktake_configuration_last_failure_timestamp_seconds{instance="1", bucket="a", id="x"}',
          values: 9x120,
        }
      - {
          series: 'stocktake_configuration_last_failure_timestamp_seconds{instance="2", bucket="a", id="x"}',
          values: 9x120,
        }
      - {
          series: 'stocktake_configuration_last_success_timestamp_seconds{instance="1", bucket="a", id="x"}',
          values: 5x30 99x90,
        }
      - { series: 'stocktake_reports_held{instance="1", bucket="a", id="x"}', values: 1x30 0x90 }
      - { series: 'stocktake_reports_held{instance="2", bucket="a", id="x"}', values: 1x30 0x90 }
      - { series: 'stocktake_server_answers_total{status="200"}', values: 0+9x120 }
      - { series: 'stocktake_server_answers_total{status="429"}', values: 0+1x30 30x90 }
      - { series: 'stocktake_server_events_total{outcome="delivered"}', values: 0+9x120 }
      - { series: 'stocktake_server_events_total{outcome="dropped"}', values: 0x10 7x110 }
    promql_expr_test:
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - { labels: '{alertname="InventoryFailed", bucket="a"}', value: 1 }
          - { labels: '{alertname="BucketShrank", bucket="a"}', value: 1 }
          - { labels: '{alertname="ServerIsFailing"}', value: 1 }
          - { labels: '{alertname="EventsDropped"}', value: 1 }
      - { eval_time: 100m, expr: *firing }

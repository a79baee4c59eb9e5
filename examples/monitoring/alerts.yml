# Prometheus rules for one installation of Stocktake. Every worker with the workflow role reports the same values,
# so each rule takes their maximum, and an alert fires once however many workers there are.
groups:
  # Leave this group out if you use only counters.
  - name: stocktake-inventory
    rules:
      # Without `instance`, it stays one series when workers are replaced.
      - record: stocktake:configuration_enabled:max
        expr: max by (bucket, id) (stocktake_configuration_enabled)

      # Prometheus does the remembering, since Temporal and the workers may both have started afresh. The alert lasts
      # a day, or for as long as there is no configuration at all. To delete one without it, disable that one first.
      - alert: ConfigurationsVanished
        expr: >
          count(last_over_time(stocktake:configuration_enabled:max[1d]) == 1 unless stocktake:configuration_enabled:max)
          or absent(stocktake:configuration_enabled:max)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Configurations are gone, or no worker reports any
          description: If Temporal has lost them, put them back with "stocktake inventory schedule apply".

      - alert: NoInventoryWorker
        expr: absent(stocktake_jobs_running)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: No worker with the workflow role gives metrics
          description: The workers are down, or cannot reach Temporal or the reporting database.

      - alert: InventoryFailed
        expr: >
          max by (bucket, id) (stocktake_configuration_last_failure_timestamp_seconds)
          > max by (bucket, id) (stocktake_configuration_last_success_timestamp_seconds)
        labels: { severity: warning }
        annotations:
          summary: The last run of {{ $labels.bucket }}/{{ $labels.id }} failed
          description: '"stocktake jobs show" says why.'

      # A day overdue, by its own schedule. One that has never succeeded is given eight days from when it was enabled.
      # The interval looks only five runs ahead, so it takes the week's longest to allow for a weekend without runs.
      - alert: InventoryIsStale
        expr: >
          time() - max by (bucket, id) (stocktake_configuration_last_success_timestamp_seconds)
          > max by (bucket, id) (max_over_time(stocktake_configuration_interval_seconds[7d])) + 86400
          and stocktake:configuration_enabled:max == 1
          and (
            max by (bucket, id) (stocktake_configuration_last_success_timestamp_seconds) > 0
            or stocktake:configuration_enabled:max offset 8d == 1
          )
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.bucket }}/{{ $labels.id }} is over a day late"
          description: '"stocktake jobs list" shows whether it is running, waiting or paused.'

      - alert: BucketShrank
        expr: max by (bucket, id) (stocktake_reports_held) == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.bucket }} has shrunk suddenly, and earlier reports of {{ $labels.id }} are on hold"
          description: '"stocktake report diff" shows what is gone, and "stocktake report release" accepts the loss.'

  - name: stocktake-processes
    rules:
      - alert: StocktakeProcessDown
        expr: up{job=~"stocktake-(worker|server)"} == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} gives no metrics"

      - alert: ServerIsFailing
        expr: sum by (instance) (increase(stocktake_server_answers_total{status=~"429|5.."}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The server at {{ $labels.instance }} keeps turning requests away
          description: Its buffer is full, or it cannot reach Temporal, the database or a store. Its log says which.

      - alert: EventsDropped
        expr: sum by (instance) (increase(stocktake_server_events_total{outcome="dropped"}[1h])) > 0
        labels: { severity: critical }
        annotations:
          summary: The server at {{ $labels.instance }} has dropped events
          description: Its buffer filled up before Temporal took them, so they will never be counted.

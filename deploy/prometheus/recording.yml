# What the alerts and the dashboard are built on. A detector's faults reach every server, so these sum over the farm.
# Shares are divided by "(rate > 0)": an idle pipeline then has no share, where it would have NaN.
groups:
  - name: levee-recording
    rules:
      - record: levee:events:rate5m
        expr: sum by (pipeline, status) (rate(levee_events_total[5m]))
      - record: levee:all_events:rate5m
        expr: sum by (pipeline) (levee:events:rate5m)
      - record: levee:damaged_events:share5m
        expr: sum by (pipeline) (levee:events:rate5m{status=~"degraded|failed"}) / (levee:all_events:rate5m > 0)

      - record: levee:errors:per_event5m
        expr: |
          sum by (pipeline, kind) (rate(levee_errors_total[5m]))
            / on (pipeline) group_left () (levee:all_events:rate5m > 0)
      - record: levee:known_errors:per_event5m
        expr: |
          sum by (pipeline, kind) (rate(levee_known_errors_total[5m]))
            / on (pipeline) group_left () (levee:all_events:rate5m > 0)
      # FEDs and sectors under one label. A pipeline with a new unit needs a term here.
      - record: levee:unit_errors:rate5m
        expr: |
          sum by (pipeline, unit) (
            label_replace(rate(levee_fed_errors_total[5m]), "unit", "FED $1", "fed", "(.+)")
            or label_replace(rate(levee_sector_errors_total[5m]), "unit", "sector $1", "sector", "(.+)")
          )
      - record: levee:unit_errors:per_event5m
        expr: levee:unit_errors:rate5m / on (pipeline) group_left () (levee:all_events:rate5m > 0)

      - record: levee:requests:rate5m
        expr: sum by (pipeline, outcome) (rate(levee_requests_total[5m]))
      - record: levee:refused_requests:share5m
        expr: |
          sum by (pipeline) (levee:requests:rate5m{outcome=~"busy|expired"})
            / (sum by (pipeline) (levee:requests:rate5m) > 0)

      - record: levee:request_seconds_bucket:rate5m
        expr: sum by (pipeline, le) (rate(levee_request_seconds_bucket[5m]))
      - record: levee:stage_seconds:mean5m
        labels: {stage: queue}
        expr: |
          sum by (pipeline) (rate(levee_queue_seconds_sum[5m]))
            / (sum by (pipeline) (rate(levee_queue_seconds_count[5m])) > 0)
      - record: levee:stage_seconds:mean5m
        labels: {stage: kernels}
        expr: |
          sum by (pipeline) (rate(levee_kernel_seconds_sum[5m]))
            / (sum by (pipeline) (rate(levee_kernel_seconds_count[5m])) > 0)
      - record: levee:stage_seconds:mean5m
        expr: |
          sum by (pipeline, stage) (label_replace(
            sum by (pipeline, direction) (rate(levee_copy_seconds_sum[5m]))
              / (sum by (pipeline, direction) (rate(levee_copy_seconds_count[5m])) > 0),
            "stage", "copy $1", "direction", "(.+)"
          ))

      - record: levee:busy_lanes:mean5m
        expr: |
          sum by (instance) (rate(levee_kernel_seconds_sum[5m])) + sum by (instance) (rate(levee_copy_seconds_sum[5m]))
      - record: levee:buffer_capacity:share
        expr: max by (pipeline, buffer) (levee_buffer_high_water / levee_buffer_capacity)
      - record: levee:buffer_reserve:share
        expr: max by (pipeline, buffer) (levee_buffer_high_water / levee_buffer_reserve)

# promtool test rules tests/prometheus/alerts.yml
# Each alert fires, and stays silent on the nearest case that is no trouble.
rule_files: [../../deploy/prometheus/recording.yml, ../../deploy/prometheus/alerts.yml]
group_eval_order: [levee-recording, levee-alerts]

tests:
  - name: a burst is summed over servers and ends; a low rate, a few errors and known faults are none
    interval: 1m
    input_series:
      - {series: 'levee_events_total{instance="a", pipeline="ecal", status="ok"}', values: 0+6000x20}
      - {series: 'levee_events_total{instance="b", pipeline="ecal", status="ok"}', values: 0+6000x20}
      - {series: 'levee_fed_errors_total{instance="a", pipeline="ecal", fed="610"}', values: 0+600x10 6000x9}
      - {series: 'levee_fed_errors_total{instance="b", pipeline="ecal", fed="610"}', values: 0+1800x10 18000x9}
      - {series: 'levee_fed_errors_total{instance="a", pipeline="ecal", fed="611"}', values: 0+100x20}
      - {series: 'levee_known_errors_total{instance="a", pipeline="ecal", kind="gain_zero"}', values: 0+6000x20}
      - {series: 'levee_events_total{instance="a", pipeline="tpc", status="ok"}', values: 0+10x20}
      - {series: 'levee_sector_errors_total{instance="a", pipeline="tpc", sector="0"}', values: 0+30x10 300x9}
      - {series: 'levee_sector_errors_total{instance="a", pipeline="tpc", sector="1"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: LeveeUnitErrorBurst, eval_time: 2m}
      - alertname: LeveeUnitErrorBurst
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, area: detector, pipeline: ecal, unit: FED 610}
            exp_annotations:
              summary: FED 610 of ecal has 0.2 errors an event
              runbook: docs/operate/runbook.md#leveeuniterrorburst
          - exp_labels: {severity: warning, area: detector, pipeline: tpc, unit: sector 0}
            exp_annotations:
              summary: sector 0 of tpc has 3 errors an event
              runbook: docs/operate/runbook.md#leveeuniterrorburst
      - {alertname: LeveeUnitErrorBurst, eval_time: 16m}
    promql_expr_test:
      - expr: levee:known_errors:per_event5m
        eval_time: 16m
        exp_samples: [{labels: 'levee:known_errors:per_event5m{pipeline="ecal", kind="gain_zero"}', value: 0.5}]

  - name: degraded and failed events are damaged; recovered ones and an idle pipeline are not
    interval: 1m
    input_series:
      - {series: 'levee_events_total{pipeline="ecal", status="ok"}', values: 0+5400x10}
      - {series: 'levee_events_total{pipeline="ecal", status="degraded"}', values: 0+300x10}
      - {series: 'levee_events_total{pipeline="ecal", status="failed"}', values: 0+300x10}
      - {series: 'levee_events_total{pipeline="tpc", status="recovered"}', values: 0+96x10}
      - {series: 'levee_events_total{pipeline="tpc", status="degraded"}', values: 0+4x10}
      - {series: 'levee_events_total{pipeline="reduce", status="failed"}', values: 7x10}
    alert_rule_test:
      - {alertname: LeveeEventsDamaged, eval_time: 4m}
      - alertname: LeveeEventsDamaged
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, area: detector, pipeline: ecal}
            exp_annotations:
              summary: 10% of ecal events are degraded or failed
              runbook: docs/operate/runbook.md#leveeeventsdamaged

  - name: a fault is told for ten minutes; an old one, and a counter that starts again, are not
    interval: 1m
    input_series:
      - {series: 'levee_worker_faults_total{instance="a", worker="0", cause="kernel"}', values: 0x4 1x15}
      - {series: 'levee_worker_faults_total{instance="b", worker="0", cause="crash"}', values: 3x4 0x15}
    alert_rule_test:
      - {alertname: LeveeWorkerRestarts, eval_time: 4m}
      - alertname: LeveeWorkerRestarts
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, area: gpu, instance: a, worker: "0", cause: kernel}
            exp_annotations: {summary: "a lost worker 0: kernel", runbook: "docs/operate/runbook.md#leveeworkerrestarts"}
      - {alertname: LeveeWorkerRestarts, eval_time: 16m}

  - name: a retired worker, but none on standby
    interval: 1m
    input_series:
      - {series: 'levee_worker_state{instance="a", worker="0", state="retired"}', values: 0 0 1}
      - {series: 'levee_worker_state{instance="a", worker="1", state="standby"}', values: 1 1 1}
    alert_rule_test:
      - {alertname: LeveeWorkerRetired, eval_time: 1m}
      - alertname: LeveeWorkerRetired
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, area: gpu, instance: a, worker: "0"}
            exp_annotations: {summary: a has given up worker 0, runbook: "docs/operate/runbook.md#leveeworkerretired"}

  - name: a server that stays unready, but none that recovers; then the last one leaves the targets
    interval: 1m
    input_series:
      - {series: 'levee_ready{instance="a"}', values: 1 0 0 0 0 0 stale}
      - {series: 'levee_ready{instance="b"}', values: 1 1 1 0 1 1 stale}
    alert_rule_test:
      - {alertname: LeveeServerNotReady, eval_time: 2m}
      - alertname: LeveeServerNotReady
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, area: gpu, instance: a}
            exp_annotations: {summary: "a runs, but is not ready", runbook: "docs/operate/runbook.md#leveeservernotready"}
      - {alertname: LeveeNoServerReady, eval_time: 3m}
      - {alertname: LeveeNoServerReady, eval_time: 5m}
      - alertname: LeveeNoServerReady
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, area: service}
            exp_annotations: {summary: No server is ready, runbook: "docs/operate/runbook.md#leveenoserverready"}
    promql_expr_test:
      - expr: levee:trouble:level
        eval_time: 0m
        exp_samples:
          - {labels: 'levee:trouble:level{area="detector"}', value: 0}
          - {labels: 'levee:trouble:level{area="gpu"}', value: 0}
          - {labels: 'levee:trouble:level{area="load"}', value: 0}
          - {labels: 'levee:trouble:level{area="network"}', value: 0}
          - {labels: 'levee:trouble:level{area="service"}', value: 0}
      - expr: levee:trouble:level > 0
        eval_time: 2m
        exp_samples: [{labels: 'levee:trouble:level{area="gpu"}', value: 1}]
      - expr: levee:trouble:level > 0
        eval_time: 5m
        exp_samples: [{labels: 'levee:trouble:level{area="gpu"}', value: 2}]
      - expr: levee:trouble:level
        eval_time: 7m
        exp_samples: [{labels: 'levee:trouble:level{area="service"}', value: 2}]

  - name: overload and wrong requests are told apart; a drain, a split batch and one slip are neither
    interval: 1m
    input_series:
      - {series: 'levee_requests_total{pipeline="ecal", outcome="ok"}', values: 0+5400x15}
      - {series: 'levee_requests_total{pipeline="ecal", outcome="busy"}', values: 0+300x15}
      - {series: 'levee_requests_total{pipeline="ecal", outcome="expired"}', values: 0+300x15}
      - {series: 'levee_requests_total{pipeline="ecal", outcome="invalid"}', values: 0 1x14}
      - {series: 'levee_requests_total{pipeline="tpc", outcome="ok"}', values: 0+600x15}
      - {series: 'levee_requests_total{pipeline="tpc", outcome="busy"}', values: 0+6x15}
      - {series: 'levee_requests_total{pipeline="tpc", outcome="unavailable"}', values: 0+60x15}
      - {series: 'levee_requests_total{pipeline="tpc", outcome="too_large"}', values: 0+60x15}
      - {series: 'levee_requests_total{pipeline="tpc", outcome="conflict"}', values: 0+60x15}
    alert_rule_test:
      - {alertname: LeveeRefusals, eval_time: 2m}
      - alertname: LeveeRefusals
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, area: load, pipeline: ecal}
            exp_annotations:
              summary: 10% of ecal requests are refused or expire
              runbook: docs/operate/runbook.md#leveerefusals
      - {alertname: LeveeWrongRequests, eval_time: 9m}
      - alertname: LeveeWrongRequests
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, area: service, pipeline: tpc, outcome: conflict}
            exp_annotations:
              summary: tpc requests keep being refused as conflict
              runbook: docs/operate/runbook.md#leveewrongrequests

  - name: a long queue, but not long kernels
    interval: 1m
    input_series:
      - {series: 'levee_queue_seconds_sum{pipeline="ecal"}', values: 0+150x10}
      - {series: 'levee_queue_seconds_count{pipeline="ecal"}', values: 0+600x10}
      - {series: 'levee_queue_seconds_sum{pipeline="tpc"}', values: 0+5x10}
      - {series: 'levee_queue_seconds_count{pipeline="tpc"}', values: 0+60x10}
      - {series: 'levee_kernel_seconds_sum{pipeline="tpc"}', values: 0+30x10}
      - {series: 'levee_kernel_seconds_count{pipeline="tpc"}', values: 0+60x10}
    alert_rule_test:
      - {alertname: LeveeQueueing, eval_time: 4m}
      - alertname: LeveeQueueing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, area: load, pipeline: ecal}
            exp_annotations: {summary: ecal requests wait 250ms for a lane, runbook: "docs/operate/runbook.md#leveequeueing"}

  - name: a server that is down, but not one that restarts, nor another job's
    interval: 1m
    input_series:
      - {series: 'up{job="levee", instance="a"}', values: 1 0 0 0}
      - {series: 'up{job="levee", instance="b"}', values: 1 1 1 0}
      - {series: 'up{job="node", instance="c"}', values: 0 0 0 0}
    alert_rule_test:
      - {alertname: LeveeServerDown, eval_time: 2m}
      - alertname: LeveeServerDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, area: network, instance: a}
            exp_annotations: {summary: a does not answer Prometheus, runbook: "docs/operate/runbook.md#leveeserverdown"}

  - name: several stalled calls, but not one
    interval: 1m
    input_series:
      - {series: 'levee_stalled_calls_total{instance="a"}', values: 0x10 5x15}
      - {series: 'levee_stalled_calls_total{instance="b"}', values: 0x10 1x15}
    alert_rule_test:
      - alertname: LeveeCallersStall
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, area: network, instance: a}
            exp_annotations:
              summary: a cuts off callers that neither send nor read
              runbook: docs/operate/runbook.md#leveecallersstall
      - {alertname: LeveeCallersStall, eval_time: 22m}

  - name: a server that keeps restarting, but not one that was upgraded
    interval: 1m
    input_series:
      - {series: 'levee_uptime_seconds{instance="a"}', values: 900 10 70 10 70 10}
      - {series: 'levee_uptime_seconds{instance="b"}', values: 900 10+60x4}
    alert_rule_test:
      - {alertname: LeveeServerRestarts, eval_time: 4m}
      - alertname: LeveeServerRestarts
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, area: service, instance: a}
            exp_annotations:
              summary: a has restarted 3 times in 30 minutes
              runbook: docs/operate/runbook.md#leveeserverrestarts

  - name: a buffer near its reserve, but not one above its capacity, nor ECAL's full readout
    interval: 1m
    input_series:
      - {series: 'levee_buffer_high_water{pipeline="tpc", buffer="tracks"}', values: 9000 38000}
      - {series: 'levee_buffer_capacity{pipeline="tpc", buffer="tracks"}', values: 8000 8000}
      - {series: 'levee_buffer_reserve{pipeline="tpc", buffer="tracks"}', values: 40000 40000}
      - {series: 'levee_buffer_high_water{pipeline="ecal", buffer="digis"}', values: 75848 75848}
      - {series: 'levee_buffer_reserve{pipeline="ecal", buffer="digis"}', values: 91800 91800}
    alert_rule_test:
      - {alertname: LeveeBufferNearLimit, eval_time: 0m}
      - alertname: LeveeBufferNearLimit
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, area: service, pipeline: tpc, buffer: tracks}
            exp_annotations:
              summary: An event of tpc wanted 95% of the reserve of tracks
              runbook: docs/operate/runbook.md#leveebuffernearlimit

  - name: two sets under one name, but not different sets under their own names
    interval: 1m
    input_series:
      - {series: 'levee_conditions_info{instance="a", name="default", hash="11"}', values: 1x6}
      - {series: 'levee_conditions_info{instance="b", name="default", hash="22"}', values: 1x6}
      - {series: 'levee_conditions_info{instance="a", name="test", hash="33"}', values: 1x6}
      - {series: 'levee_conditions_info{instance="b", name="test", hash="33"}', values: 1x6}
    alert_rule_test:
      - {alertname: LeveeConditionsDiffer, eval_time: 4m}
      - alertname: LeveeConditionsDiffer
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, area: service, name: default}
            exp_annotations:
              summary: The servers have 2 different sets of conditions named default
              runbook: docs/operate/runbook.md#leveeconditionsdiffer

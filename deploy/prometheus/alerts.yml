# Needs recording.yml, and servers that are scraped as the job "levee". docs/operate/runbook.md has an entry for each alert.
groups:
  - name: levee-alerts
    rules:
      # The second term keeps a few errors in a trickle of events from counting as a burst.
      - alert: LeveeUnitErrorBurst
        expr: levee:unit_errors:per_event5m > 0.01 and levee:unit_errors:rate5m * 300 > 10
        for: 2m
        labels: {severity: warning, area: detector}
        annotations:
          summary: '{{ $labels.unit }} of {{ $labels.pipeline }} has {{ $value | printf "%.2g" }} errors an event'
          runbook: docs/operate/runbook.md#leveeuniterrorburst
      - alert: LeveeEventsDamaged
        expr: levee:damaged_events:share5m > 0.05
        for: 5m
        labels: {severity: critical, area: detector}
        annotations:
          summary: '{{ $value | humanizePercentage }} of {{ $labels.pipeline }} events are degraded or failed'
          runbook: docs/operate/runbook.md#leveeeventsdamaged

      - alert: LeveeWorkerRestarts
        expr: sum by (instance, worker, cause) (increase(levee_worker_faults_total[10m])) > 0
        labels: {severity: warning, area: gpu}
        annotations:
          summary: '{{ $labels.instance }} lost worker {{ $labels.worker }}: {{ $labels.cause }}'
          runbook: docs/operate/runbook.md#leveeworkerrestarts
      - alert: LeveeWorkerRetired
        expr: max by (instance, worker) (levee_worker_state{state="retired"}) == 1
        labels: {severity: critical, area: gpu}
        annotations:
          summary: '{{ $labels.instance }} has given up worker {{ $labels.worker }}'
          runbook: docs/operate/runbook.md#leveeworkerretired
      - alert: LeveeServerNotReady
        expr: max by (instance) (levee_ready) == 0
        for: 2m
        labels: {severity: warning, area: gpu}
        annotations:
          summary: '{{ $labels.instance }} runs, but is not ready'
          runbook: docs/operate/runbook.md#leveeservernotready

      - alert: LeveeRefusals
        expr: levee:refused_requests:share5m > 0.01
        for: 2m
        labels: {severity: warning, area: load}
        annotations:
          summary: '{{ $value | humanizePercentage }} of {{ $labels.pipeline }} requests are refused or expire'
          runbook: docs/operate/runbook.md#leveerefusals
      - alert: LeveeQueueing
        expr: max by (pipeline) (levee:stage_seconds:mean5m{stage="queue"}) > 0.1
        for: 5m
        labels: {severity: warning, area: load}
        annotations:
          summary: '{{ $labels.pipeline }} requests wait {{ $value | humanizeDuration }} for a lane'
          runbook: docs/operate/runbook.md#leveequeueing

      - alert: LeveeServerDown
        expr: max by (instance) (up{job="levee"}) == 0
        for: 2m
        labels: {severity: warning, area: network}
        annotations:
          summary: '{{ $labels.instance }} does not answer Prometheus'
          runbook: docs/operate/runbook.md#leveeserverdown
      - alert: LeveeCallersStall
        expr: sum by (instance) (increase(levee_stalled_calls_total[10m])) > 2
        labels: {severity: warning, area: network}
        annotations:
          summary: '{{ $labels.instance }} cuts off callers that neither send nor read'
          runbook: docs/operate/runbook.md#leveecallersstall

      # Unlike LeveeServerDown, this also sees servers that have left the list of targets.
      - alert: LeveeNoServerReady
        expr: (sum(levee_ready) or vector(0)) == 0
        for: 1m
        labels: {severity: critical, area: service}
        annotations:
          summary: No server is ready
          runbook: docs/operate/runbook.md#leveenoserverready
      - alert: LeveeServerRestarts
        expr: max by (instance) (resets(levee_uptime_seconds[30m])) > 2
        labels: {severity: warning, area: service}
        annotations:
          summary: '{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes'
          runbook: docs/operate/runbook.md#leveeserverrestarts
      # An ECAL event in full readout is healthy, and fills 83% of the buffer digis.
      - alert: LeveeBufferNearLimit
        expr: levee:buffer_reserve:share > 0.9
        labels: {severity: warning, area: service}
        annotations:
          summary: >-
            An event of {{ $labels.pipeline }} wanted {{ $value | humanizePercentage }} of the reserve of
            {{ $labels.buffer }}
          runbook: docs/operate/runbook.md#leveebuffernearlimit
      - alert: LeveeWrongRequests
        expr: levee:requests:rate5m{outcome=~"invalid|not_found|conflict"} > 0
        for: 10m
        labels: {severity: warning, area: service}
        annotations:
          summary: '{{ $labels.pipeline }} requests keep being refused as {{ $labels.outcome }}'
          runbook: docs/operate/runbook.md#leveewrongrequests
      # The wait covers a set that is being loaded onto one server after another.
      - alert: LeveeConditionsDiffer
        expr: count by (name) (count by (name, hash) (levee_conditions_info)) > 1
        for: 5m
        labels: {severity: warning, area: service}
        annotations:
          summary: 'The servers have {{ $value }} different sets of conditions named {{ $labels.name }}'
          runbook: docs/operate/runbook.md#leveeconditionsdiffer

      # The dashboard's first row. For each area: 2 while an alert fires, 1 while one is pending, else 0. An area that
      # cannot be seen, because no server answers, has no value.
      - record: levee:trouble:level
        expr: |
          2 * group by (area) (ALERTS{alertname=~"Levee.+", alertstate="firing"})
          or group by (area) (ALERTS{alertname=~"Levee.+"})
          or label_replace(0 * group(levee_ready), "area", "detector", "", "")
          or label_replace(0 * group(levee_ready), "area", "gpu", "", "")
          or label_replace(0 * group(levee_ready), "area", "load", "", "")
          or label_replace(0 * group(levee_ready), "area", "network", "", "")
          or label_replace(0 * group(levee_ready), "area", "service", "", "")

{{- if .Values.autoscaling.enabled }}
{{- $scaling := .Values.autoscaling }}
{{- $ours := printf "namespace=%q, service=%q" .Release.Namespace (include "levee.name" .) }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "levee.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ include "levee.name" . }}}
  minReplicaCount: {{ int $scaling.minReplicas }}
  maxReplicaCount: {{ int $scaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A share of refusals says that pods are missing, but not how many.
        scaleUp:
          policies: [{type: Percent, value: 50, periodSeconds: 60}]
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{type: Pods, value: 1, periodSeconds: 120}]
  # The trigger that asks for more pods wins.
  triggers:
    - name: busy-lanes
      type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ quote $scaling.prometheusAddress }}
        threshold: {{ quote $scaling.busyLanes }}
        query: |
          sum(rate(levee_kernel_seconds_sum{ {{- $ours -}} }[1m]))
            + sum(rate(levee_copy_seconds_sum{ {{- $ours -}} }[1m]))
    {{- if $scaling.inputMegabytesPerSecond }}
    - name: input-rate
      type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ quote $scaling.prometheusAddress }}
        threshold: {{ quote $scaling.inputMegabytesPerSecond }}
        query: |
          sum(rate(levee_input_bytes_total{ {{- $ours -}} }[1m])) / 1e6
    {{- end }}
    - name: refused-share
      type: prometheus
      metricType: Value
      metadata:
        serverAddress: {{ quote $scaling.prometheusAddress }}
        threshold: {{ quote $scaling.refusedShare }}
        query: |
          sum(rate(levee_requests_total{ {{- $ours }}, outcome=~"busy|expired"}[1m]))
            / clamp_min(sum(rate(levee_requests_total{ {{- $ours -}} }[1m])), 1)
{{- end }}

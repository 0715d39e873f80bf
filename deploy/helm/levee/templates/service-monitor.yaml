{{- if .Values.monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "levee.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "levee.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: 15s
      relabelings:
        - {action: replace, targetLabel: job, replacement: levee}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
{{- end }}

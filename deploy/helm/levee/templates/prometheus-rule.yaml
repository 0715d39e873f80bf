{{- if .Values.monitoring.rules }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "levee.monitoringMetadata" . | nindent 2 }}
spec:
  groups:
    {{- range list "rules/recording.yml" "rules/alerts.yml" }}
    {{- ($.Files.Get . | fromYaml).groups | toYaml | nindent 4 }}
    {{- end }}
{{- end }}

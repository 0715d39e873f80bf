{{- define "levee.name" -}}
{{- $name := contains "levee" .Release.Name | ternary .Release.Name (printf "%s-levee" .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "levee.selector" -}}
app.kubernetes.io/name: levee
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "levee.metadata" -}}
name: {{ include "levee.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "levee.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "levee.monitoringMetadata" -}}
{{- include "levee.metadata" . }}
{{- with .Values.monitoring.labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{- define "levee.config" -}}
{{- with int .Values.gpu.count -}}
devices: {{ until . | toJson }}
{{ end -}}
grace_ms: {{ mul .Values.drain.graceSeconds 1000 }}
max_connection_age_ms: {{ mul .Values.maxConnectionAgeSeconds 1000 }}
{{- if .Values.sharedMemory.hostPath }}
socket_mode: 0660
regions: {{ int .Values.sharedMemory.regions }}
region_mib: {{ int .Values.sharedMemory.regionMib }}
{{- else }}
regions: 0
{{- end }}
{{ .Values.config }}
{{- end }}

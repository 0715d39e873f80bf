{{- /* Values that would render, and then not do what was meant. */ -}}
{{- $tls := .Values.tls }}
{{- if not (or $tls.secretName .Values.allowPlaintext) }}
{{- fail "set tls.secretName, or allowPlaintext=true on a network that you trust" }}
{{- end }}
{{- if and $tls.verifyClients (not $tls.secretName) }}
{{- fail "tls.verifyClients needs tls.secretName" }}
{{- end }}
{{- if and $tls.admins (not $tls.verifyClients) }}
{{- fail "tls.admins needs tls.verifyClients" }}
{{- end }}
{{- if and .Values.autoscaling.enabled (not .Values.monitoring.serviceMonitor) }}
{{- fail "autoscaling needs monitoring.serviceMonitor" }}
{{- end }}
{{- if and .Values.autoscaling.enabled (not .Values.autoscaling.prometheusAddress) }}
{{- fail "autoscaling needs autoscaling.prometheusAddress" }}
{{- end }}

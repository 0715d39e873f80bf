apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "levee.metadata" . | nindent 2 }}
data:
  config.textproto: |
    {{- include "levee.config" . | nindent 4 }}

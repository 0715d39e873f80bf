{{- $gpus := int .Values.gpu.count }}
{{- $resources := deepCopy .Values.resources }}
{{- if $gpus }}
{{- $resources = mergeOverwrite $resources (dict "limits" (dict .Values.gpu.resource $gpus)) }}
{{- end }}
{{- $sets := keys .Values.conditions | sortAlpha -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "levee.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  # Callers' resolvers keep an address for 30 s, so a rollout must not replace all pods faster than that.
  minReadySeconds: 35
  # A full farm has no GPU for a pod beyond its number.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      {{- include "levee.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "levee.selector" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "levee.config" . | sha256sum | quote }}
    spec:
      # A server that is stuck ends itself five seconds after its grace.
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.graceSeconds 10 }}
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7400
        runAsGroup: 7400
        fsGroup: 7400
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.gpu.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- if .Values.sharedMemory.hostPath }}
      # Two pods on a node would want the same socket.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "levee.selector" . | nindent 18 }}
      {{- end }}
      containers:
        - name: levee
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args:
            - --backend={{ if $gpus }}cuda{{ else }}cpu{{ end }}
            - --config=/etc/levee/config/config.textproto
            - --listen=0.0.0.0:7400
            - --listen=unix:/run/levee/socket
            - --metrics-listen=0.0.0.0:7401
            # The metrics listener needs this even where gRPC has TLS.
            - --allow-plaintext
            {{- range $sets }}
            - --conditions={{ . }}=/etc/levee/conditions/{{ . }}
            {{- end }}
            {{- if .Values.tls.secretName }}
            - --tls-cert=/etc/levee/tls/tls.crt
            - --tls-key=/etc/levee/tls/tls.key
            {{- end }}
            {{- if .Values.tls.verifyClients }}
            - --tls-client-ca=/etc/levee/tls/ca.crt
            {{- end }}
            {{- range .Values.tls.admins }}
            - {{ printf "--admin=%s" . | quote }}
            {{- end }}
            {{- if .Values.captures }}
            - --capture-dir=/var/lib/levee/captures
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7400}
            - {name: metrics, containerPort: 7401}
          startupProbe:
            httpGet: {path: /ready, port: metrics}
            periodSeconds: 1
            failureThreshold: {{ int .Values.startupSeconds }}
          # The server replaces a worker by itself, and the pod stays in DNS meanwhile.
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 3
          livenessProbe:
            httpGet: {path: /live, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          lifecycle:
            preStop:
              exec: {command: [sleep, {{ int .Values.drain.delaySeconds | quote }}]}
          resources: {{ toJson $resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/levee/config, readOnly: true}
            - {name: socket, mountPath: /run/levee}
            - {name: intervals, mountPath: /var/tmp}
            {{- range $index, $set := $sets }}
            - {name: conditions-{{ $index }}, mountPath: /etc/levee/conditions/{{ $set }}, readOnly: true}
            {{- end }}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/levee/tls, readOnly: true}
            {{- end }}
            {{- if .Values.captures }}
            - {name: captures, mountPath: /var/lib/levee}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "levee.name" . }}}
        - name: intervals
          emptyDir: {}
        - name: socket
          {{- with .Values.sharedMemory.hostPath }}
          hostPath: {path: {{ quote . }}, type: Directory}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- range $index, $set := $sets }}
        - name: conditions-{{ $index }}
          {{- get $.Values.conditions $set | toYaml | nindent 10 }}
        {{- end }}
        {{- with .Values.tls.secretName }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 288}  # 0440
        {{- end }}
        {{- if .Values.captures }}
        - name: captures
          emptyDir: {}
        {{- end }}

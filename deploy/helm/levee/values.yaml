image:
  # Where you pushed the image of deploy/Dockerfile.
  repository: levee
  # The chart's appVersion if empty.
  tag: ""
  pullSecrets: []

# Not used with autoscaling.
replicas: 3

gpu:
  # For each pod, with a worker on each. 0 runs the CPU back end.
  count: 1
  resource: nvidia.com/gpu
  runtimeClassName: ""

# The pools and the shared memory count as the pod's memory. docs/operate/server.md has the sum.
resources:
  requests: {cpu: "8", memory: 6Gi}
  limits: {memory: 6Gi}

# The server's configuration, in text format. The chart itself sets devices, grace_ms, regions, region_mib and
# max_connection_age_ms.
config: ""

# Callers connect again after this long, and so find new pods. Their calls go on. 0 is never.
maxConnectionAgeSeconds: 60

# A volume for each set, as in: {default: {persistentVolumeClaim: {claimName: conditions}}}
conditions: {}

tls:
  # A Secret with tls.crt and tls.key. Either this or allowPlaintext is needed.
  secretName: ""
  # Admit only clients that are signed by the Secret's ca.crt.
  verifyClients: false
  # Names in client certificates that may load conditions and read captures.
  admins: []
allowPlaintext: false

# For callers on the same node, which mount hostPath too. It must exist, and be writable by user 7400.
# A node then takes one pod.
sharedMemory:
  hostPath: ""
  regions: 2
  regionMib: 128

# Saves degraded and failed events, for as long as the pod lives.
captures: false

drain:
  # Serving goes on for this long, while the pod is taken out of DNS.
  delaySeconds: 5
  # Then for answering what was accepted.
  graceSeconds: 10

# For the first start, in which the pools are pinned.
startupSeconds: 120

# Pods that a node drain may take at once.
maxUnavailable: 1

# These need the Prometheus operator. The rules cover all releases, so turn them on in only one.
monitoring:
  serviceMonitor: false
  rules: false
  # By which your Prometheus selects both.
  labels: {}

# This needs KEDA, and monitoring.serviceMonitor.
autoscaling:
  enabled: false
  prometheusAddress: ""
  minReplicas: 2
  maxReplicas: 10
  # The mean for each pod. A GPU has 4 lanes by default.
  busyLanes: 2.8
  # The mean for each pod; 0 turns it off. Set it to about 70% of what gRPC and the network bring to one.
  inputMegabytesPerSecond: 2000
  # Of requests. Above it pods are added, however idle the lanes are.
  refusedShare: 0.01

nodeSelector: {}
tolerations: []

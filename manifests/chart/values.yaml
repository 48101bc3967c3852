image:
  # Where you pushed jobtracer-webhook and jobtracer-sidecar, such as registry.example.com/team.
  registry: ""
  # The chart's appVersion, if empty.
  tag: ""
  # Whole references, for another name or a digest. They win over registry and tag.
  webhook: ""
  sidecar: ""
  # Swapped in for a sidecar that cannot be pulled or run. Every node must be able to pull it.
  pause: registry.k8s.io/pause:3.10
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# A label selector. The namespaces that match are traced, unless they have the label tracepusher/enabled=false.
# Every namespace matches kubernetes.io/metadata.name.
traceNamespaces: ""

# A JobTracer's spec, without its collector, for every traced namespace. A field that a JobTracer sets wins.
defaults: {}
#  attributes:
#    k8s.cluster.name: prod-eu
#  labels: [team]
#  serviceNameFrom: Workload

# The collector for namespaces that match traceNamespaces, or are labelled tracepusher/enabled=true.
collector:
  # Such as http://collector.observability:4318.
  endpoint: ""
  # grpc or http/protobuf. If empty, port 4317 means grpc.
  protocol: ""
  # A Secret in the release's namespace. Its key holds name=value pairs, as OTEL_EXPORTER_OTLP_HEADERS does.
  headersFrom:
    secret: ""
    key: headers

# The collectors that tenants may name: host or *.suffix, each with an optional :port. Empty allows any.
allowedCollectors: []

sidecar:
  # Names of Secrets that each traced namespace has.
  pullSecrets: []
  # Only for JobTracers with `sidecar: Always`. If null, 250m and 64Mi.
  cpu: null
  memory: null

# Null leaves the service's own default, given beside each.
collectorsPerNamespace: null # 8
stallSeconds: null # 300
scheduleTimeZone: null # UTC
progressSeconds: null # 300; 0 for no running spans
spanBudget: null # 5000
breakerSeconds: null # 3600
logLevel: null # info

certificate:
  # cert-manager  issues and renews the webhook's certificate.
  # helm          makes one for ten years and keeps it across upgrades. It must read the cluster to do so,
  #               which `helm template`, and so Argo CD, cannot.
  # external      leaves the Secret jobtracer-tls and the webhook's caBundle to you, or to certs/self-signed.sh.
  source: cert-manager

crd:
  # Uninstalling keeps the CRD, and so the JobTracers. To take over the tracepusher operator's CRD,
  # install with --take-ownership, and under Helm 4 with --force-conflicts too.
  install: true

# Series for each workload at /metrics/jobs. They name tenants' Jobs to whoever can reach the metrics port.
jobMetrics: false

serviceMonitor:
  # Needs the Prometheus Operator.
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  # The alerts of prometheus/alerts.yaml, and with jobMetrics those of job-alerts.yaml. Needs the Prometheus Operator.
  enabled: false
  labels: {}

grafanaDashboard:
  # prometheus/dashboard.json as a ConfigMap, with the label that Grafana's sidecar looks for. Needs jobMetrics.
  enabled: false
  labels:
    grafana_dashboard: "1"

# Where the API server calls the pods. A private GKE control plane reaches no other port above 443.
webhookPort: 10250
# For probes and metrics. If null, 8080, or with hostNetwork the port after webhookPort.
healthPort: null
# For a control plane that cannot reach the pods' network, as with some CNIs on EKS. It needs another webhookPort,
# such as 10280, since 10250 on a node is the kubelet's, and a node for each replica.
hostNetwork: false

replicas: 2
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 512Mi
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}

# For the other OTEL_EXPORTER_OTLP_* variables, and the files that they name.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

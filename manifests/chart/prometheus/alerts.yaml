# For the Prometheus Operator: apply this file, or set the chart's prometheusRule.enabled.
# For plain Prometheus, use what is under `spec` as a rule file.
# Every rule keeps the label `cluster`, so that in a store of several clusters a healthy one hides no other.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: jobtracer
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  groups:
    - name: jobtracer
      rules:
        - alert: JobtracerHasNoLeader
          # absent() has no labels, so the second line names a cluster whose replicas were seen in the last day.
          expr: |-
            max by (cluster) (jobtracer_leader) < 1
            or (max by (cluster) (max_over_time(jobtracer_leader[1d])) unless max by (cluster) (jobtracer_leader))
            or absent_over_time(jobtracer_leader[1d])
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No replica is sending spans. Jobs deleted before one returns lose their traces.
        - alert: JobtracerIsNotReady
          expr: max by (cluster) (jobtracer_jobtracers_not_ready) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Spans are not delivered for {{ $value }} JobTracers. `kubectl get jt -A` gives each one's reason.
        - alert: JobtracerShedsNamespaces
          expr: max by (cluster) (jobtracer_namespaces_shed) > 0
          labels:
            severity: critical
          annotations:
            summary: The Jobs of {{ $value }} namespaces are not followed, for want of memory. Raise the service's memory limit.
        - alert: JobtracerCacheIsNearlyFull
          expr: max by (cluster) (jobtracer_cache_bytes / jobtracer_cache_limit_bytes) > 0.8
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: A replica's cache is {{ $value | humanizePercentage }} full. Raise its memory limit before it sheds a namespace.
        - alert: JobtracerHeapStaysHigh
          # Shedding follows the cache, which may fill 55% of the heap. This also covers what the cache does not count.
          expr: max by (cluster) (jobtracer_heap_used_bytes / jobtracer_heap_limit_bytes) > 0.6
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A replica uses {{ $value | humanizePercentage }} of its heap, and aborts if that fills. Raise its memory limit.
        - alert: JobtracerFaults
          expr: sum by (cluster) (increase(jobtracer_faults_total[15m])) > 0
          labels:
            severity: warning
          annotations:
            summary: The handling of an object threw an error, which is a bug. The log names it in "an object could not be handled".
        - alert: JobtracerDropsSpans
          # Spans over a Job's budget are dropped by design.
          expr: sum by (cluster, cause) (increase(jobtracer_spans_dropped_total{cause!="budget"}[15m])) > 0
          labels:
            severity: warning
          annotations:
            summary: Spans were lost ({{ $labels.cause }}). `kubectl get events -A --field-selector reason=SpansDropped` names the Jobs.
        - alert: JobtracerMissesJobs
          expr: sum by (cluster) (increase(jobtracer_objects_vanished_total[15m])) > 0
          labels:
            severity: info
          annotations:
            summary: Jobs or pods were deleted while a watch was down, so their traces may lack their outcome.
        - alert: JobtracerCannotDeliver
          expr: sum by (cluster, cause) (rate(jobtracer_spans_retried_total[5m])) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A collector keeps failing ({{ $labels.cause }}). `kubectl get jt -A` and the leader's log show which.
        - alert: JobtracerQueueStaysFull
          expr: max by (cluster) (jobtracer_queue_depth) > 1000
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: The export queue has held more than 1000 for 15 minutes.
        - alert: JobtracerSpansArriveLate
          expr: histogram_quantile(0.99, sum by (cluster, le) (rate(jobtracer_export_lag_seconds_bucket[10m]))) > 30
          for: 15m
          labels:
            severity: info
          annotations:
            summary: Spans reach the collector {{ $value | humanizeDuration }} after they end.
        - alert: JobtracerAdmissionFails
          expr: |-
            sum by (cluster) (rate(jobtracer_admissions_total{result="error"}[10m]))
            / sum by (cluster) (rate(jobtracer_admissions_total[10m])) > 0.05
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Pods are admitted unchanged because of errors, so they have no TRACEPARENT. See the service's log.
        - alert: JobtracerAdmissionIsSlow
          expr: histogram_quantile(0.99, sum by (cluster, le) (rate(jobtracer_admission_duration_seconds_bucket[10m]))) > 0.5
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Admission delays Job pods by {{ $value | humanizeDuration }}. The API server gives up at 2s.
        - alert: JobtracerBreakerIsOpen
          expr: max by (cluster) (jobtracer_breakers_open) > 0
          for: 5m
          labels:
            severity: info
          annotations:
            summary: The sidecar was refused or could not run in {{ $value }} namespaces, and is left out there for now.
        - alert: JobtracerRescuesPods
          expr: sum by (cluster) (increase(jobtracer_rescues_total[30m])) > 0
          labels:
            severity: warning
          annotations:
            summary: Pods were stuck on the sidecar. Check that every node can pull and run its image.
        - alert: JobtracerApiCallsFail
          expr: sum by (cluster, operation) (rate(jobtracer_api_errors_total[5m])) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Calls to the Kubernetes API keep failing ({{ $labels.operation }}).
        - alert: JobtracerCertificateExpires
          # cert-manager renews 30 days ahead, so under 14 means that renewal has failed.
          expr: min by (cluster) (jobtracer_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: The webhook's certificate expires in {{ $value | humanizeDuration }}. After that no pod is injected.

# Example alerts, for the Prometheus Operator. For plain Prometheus, use what is under `spec` as a rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: jobtracer
spec:
  groups:
    - name: jobtracer
      rules:
        - alert: JobtracerHasNoLeader
          expr: max(jobtracer_leader) < 1 or absent(jobtracer_leader)
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No replica is sending spans. Jobs deleted before one returns lose their traces.
        - alert: JobtracerDropsSpans
          # Spans over a Job's budget are dropped by design.
          expr: sum by (cause) (increase(jobtracer_spans_dropped_total{cause!="budget"}[15m])) > 0
          labels:
            severity: warning
          annotations:
            summary: Spans were lost ({{ $labels.cause }}). `kubectl get events -A --field-selector reason=SpansDropped` names the Jobs.
        - alert: JobtracerMissesJobs
          expr: sum(increase(jobtracer_objects_vanished_total[15m])) > 0
          labels:
            severity: info
          annotations:
            summary: Jobs or pods were deleted while a watch was down, so their traces may lack their outcome.
        - alert: JobtracerCannotDeliver
          expr: sum by (cause) (rate(jobtracer_spans_retried_total[5m])) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A collector keeps failing ({{ $labels.cause }}). `kubectl get jt -A` and the leader's log show which.
        - alert: JobtracerQueueStaysFull
          expr: min_over_time(jobtracer_queue_depth[15m]) > 1000
          labels:
            severity: warning
          annotations:
            summary: The export queue has held more than 1000 for 15 minutes.
        - alert: JobtracerSpansArriveLate
          expr: histogram_quantile(0.99, sum by (le) (rate(jobtracer_export_lag_seconds_bucket[10m]))) > 30
          for: 15m
          labels:
            severity: info
          annotations:
            summary: Spans reach the collector {{ $value | humanizeDuration }} after they end.
        - alert: JobtracerAdmissionFails
          expr: sum(rate(jobtracer_admissions_total{result="error"}[10m])) / sum(rate(jobtracer_admissions_total[10m])) > 0.05
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: Pods are admitted unchanged because of errors, so they have no TRACEPARENT. See the service's log.
        - alert: JobtracerAdmissionIsSlow
          expr: histogram_quantile(0.99, sum by (le) (rate(jobtracer_admission_duration_seconds_bucket[10m]))) > 0.5
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Admission delays Job pods by {{ $value | humanizeDuration }}. The API server gives up at 2s.
        - alert: JobtracerBreakerIsOpen
          expr: max(jobtracer_breakers_open) > 0
          for: 5m
          labels:
            severity: info
          annotations:
            summary: The sidecar was refused or could not run in {{ $value }} namespaces, and is left out there for now.
        - alert: JobtracerRescuesPods
          expr: sum(increase(jobtracer_rescues_total[30m])) > 0
          labels:
            severity: warning
          annotations:
            summary: Pods were stuck on the sidecar. Check that every node can pull and run its image.
        - alert: JobtracerApiCallsFail
          expr: sum by (operation) (rate(jobtracer_api_errors_total[5m])) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Calls to the Kubernetes API keep failing ({{ $labels.operation }}).
        - alert: JobtracerCertificateExpires
          # cert-manager renews 30 days ahead, so under 14 means that renewal has failed.
          expr: min(jobtracer_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: The webhook's certificate expires in {{ $value | humanizeDuration }}. After that no pod is injected.

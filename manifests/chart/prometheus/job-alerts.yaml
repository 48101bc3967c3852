# Alerts on workloads, from /metrics/jobs. Each has the labels namespace, workload and reason.
# For the Prometheus Operator: apply this file, or set the chart's jobMetrics and prometheusRule.enabled.
# For plain Prometheus, use what is under `spec` as a rule file.
# Only the leader has these series, so each rule looks back a while and stays firing through a takeover.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: jobtracer-workloads
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  groups:
    - name: jobtracer-workloads
      rules:
        - alert: WorkloadLastRunFailed
          # The latest failure, unless a success came after it, for as long as the workload has series.
          # New replicas know nothing of a deleted Job, so for a day Prometheus remembers it for them.
          expr: |-
            topk by (cluster, namespace, workload) (1,
              max by (cluster, namespace, workload, reason) (last_over_time(jobtracer_workload_last_failure_timestamp_seconds[1d]))
            )
            >= on (cluster, namespace, workload) group_left () (
              max by (cluster, namespace, workload) (last_over_time(jobtracer_workload_last_success_timestamp_seconds[1d]))
              or 0 * max by (cluster, namespace, workload) (last_over_time(jobtracer_workload_running[2m]))
            )
            and on (cluster, namespace, workload) last_over_time(jobtracer_workload_running[2m])
          labels:
            severity: warning
          annotations:
            summary: The last run of {{ $labels.namespace }}/{{ $labels.workload }} failed ({{ $labels.reason }}).
        - alert: WorkloadRunIsLateOrMissed
          # Someone chose to suspend the CronJob, so what that costs is no alarm.
          expr: |-
            max by (cluster, namespace, workload, reason) (last_over_time(jobtracer_workload_late[2m])) > 0
            or sum by (cluster, namespace, workload, reason) (increase(jobtracer_workload_missed_total{reason!="Suspended"}[1h])) > 0
          labels:
            severity: warning
          annotations:
            summary: A run of {{ $labels.namespace }}/{{ $labels.workload }} is late, or was missed in the last hour ({{ $labels.reason }}).
        - alert: WorkloadIsOverdue
          expr: max by (cluster, namespace, workload, reason) (last_over_time(jobtracer_workload_overdue[2m])) > 0
          labels:
            severity: warning
          annotations:
            summary: A Job of {{ $labels.namespace }}/{{ $labels.workload }} has outlasted its expected duration ({{ $labels.reason }}).
        - alert: WorkloadHasNotSucceeded
          # Three runs have been due since the last success, and the third has had an hour.
          expr: |-
            time() - topk by (cluster, namespace, workload) (1,
              max by (cluster, namespace, workload, reason) (jobtracer_workload_success_due_timestamp_seconds)
              or (
                max by (cluster, namespace, workload, reason) (last_over_time(jobtracer_workload_success_due_timestamp_seconds[2m]))
                unless on (cluster, namespace, workload) jobtracer_workload_running
              )
            ) > 3600
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.namespace }}/{{ $labels.workload }} has been due three times or more since it last succeeded ({{ $labels.reason }})."

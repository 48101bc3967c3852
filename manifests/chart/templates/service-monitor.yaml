{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: jobtracer
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (dict "app.kubernetes.io/name" "jobtracer") (.Values.serviceMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: jobtracer
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
    {{- if .Values.jobMetrics }}
    - port: metrics
      path: /metrics/jobs
      interval: {{ .Values.serviceMonitor.interval }}
      # Otherwise the label namespace would be jobtracer's own, and not the workload's.
      honorLabels: true
      # The two endpoints are one address, so without this they would share the series up.
      relabelings:
        - action: replace
          targetLabel: endpoint
          replacement: job-metrics
    {{- end }}
{{- end }}

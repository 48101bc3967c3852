{{- if (.Values.grafanaDashboard).enabled }}
{{- if not .Values.jobMetrics }}
{{- fail "grafanaDashboard.enabled needs jobMetrics: true, as the dashboard shows those series" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: jobtracer-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (dict "app.kubernetes.io/name" "jobtracer") (.Values.grafanaDashboard.labels | default dict) | toYaml | nindent 4 }}
data:
  jobtracer.json: {{ .Files.Get "prometheus/dashboard.json" | toJson }}
{{- end }}

{{/* The service's settings. An unset value is left out, so that its default lives in the service alone. */}}
{{- define "jobtracer.env" -}}
{{- $ports := include "jobtracer.ports" $ | fromYaml -}}
- name: JOBTRACER_NAMESPACE
  valueFrom:
    fieldRef:
      fieldPath: metadata.namespace
- name: JOBTRACER_SIDECAR_IMAGE
  value: {{ include "jobtracer.image" (list $ "sidecar") | quote }}
- name: JOBTRACER_PAUSE_IMAGE
  value: {{ quote .Values.image.pause }}
- name: JOBTRACER_WEBHOOK_PORT
  value: {{ quote $ports.webhook }}
{{- with .Values.traceNamespaces }}
{{- include "jobtracer.checkSelector" . }}
{{- end }}
{{- /* The kubelet would expand $(NAME) and $$ in a variable, so each dollar sign is written as an escape. */}}
{{- $defaults := empty .Values.defaults | ternary "" (toJson .Values.defaults | replace "$" `\u0024`) }}
{{- range $name, $value := dict
  "JOBTRACER_NAMESPACE_SELECTOR" .Values.traceNamespaces
  "JOBTRACER_DEFAULTS" $defaults
  "JOBTRACER_HEALTH_PORT" (eq (int $ports.metrics) 8080 | ternary nil $ports.metrics)
  "JOBTRACER_SIDECAR_PULL_SECRETS" (join "," .Values.sidecar.pullSecrets)
  "JOBTRACER_SIDECAR_CPU" .Values.sidecar.cpu
  "JOBTRACER_SIDECAR_MEMORY" .Values.sidecar.memory
  "JOBTRACER_ALLOWED_COLLECTORS" (join "," .Values.allowedCollectors)
  "JOBTRACER_COLLECTORS_PER_NAMESPACE" .Values.collectorsPerNamespace
  "JOBTRACER_STALL_SECONDS" .Values.stallSeconds
  "JOBTRACER_SCHEDULE_TIME_ZONE" .Values.scheduleTimeZone
  "JOBTRACER_PROGRESS_SECONDS" .Values.progressSeconds
  "JOBTRACER_SPAN_BUDGET" .Values.spanBudget
  "JOBTRACER_BREAKER_SECONDS" .Values.breakerSeconds
  "JOBTRACER_JOB_METRICS" .Values.jobMetrics
  "JOBTRACER_LOG_LEVEL" .Values.logLevel
  "OTEL_EXPORTER_OTLP_ENDPOINT" .Values.collector.endpoint
  "OTEL_EXPORTER_OTLP_PROTOCOL" .Values.collector.protocol
}}
{{- if or $value (eq (toJson $value) "0") }}
- name: {{ $name }}
  {{- /* quote alone would write a million as 1e+06. */}}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}
{{- end }}
{{- with .Values.collector.headersFrom }}
{{- if .secret }}
- name: OTEL_EXPORTER_OTLP_HEADERS
  valueFrom:
    secretKeyRef:
      name: {{ quote .secret }}
      key: {{ quote .key }}
{{- end }}
{{- end }}
{{- range .Values.extraEnv }}
{{- if eq .name "JOBTRACER_PAUSE_IMAGE" }}
{{- fail "set image.pause, not JOBTRACER_PAUSE_IMAGE in extraEnv: the admission policy must know that image too" }}
{{- end }}
{{- with get (dict "JOBTRACER_WEBHOOK_PORT" "webhookPort" "JOBTRACER_HEALTH_PORT" "healthPort") .name }}
{{- fail (printf "set %s, not its variable in extraEnv: the Service and the probes must know that port too" .) }}
{{- end }}
{{ list . | toYaml }}
{{- end }}
{{- end }}

{{- if (.Values.prometheusRule).enabled }}
{{- range compact (list "prometheus/alerts.yaml" (ternary "prometheus/job-alerts.yaml" "" (not (empty .Values.jobMetrics)))) }}
{{- $rule := include "jobtracer.manifest" (list $ .) | fromYaml }}
{{- $_ := set $rule.metadata "namespace" $.Release.Namespace }}
{{- $_ = merge $rule.metadata.labels ($.Values.prometheusRule.labels | default dict) }}
---
{{ toYaml $rule }}
{{- end }}
{{- end }}

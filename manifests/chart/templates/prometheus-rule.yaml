{{- if (.Values.prometheusRule).enabled }}
{{- $rule := include "jobtracer.manifest" (list $ "prometheus/alerts.yaml") | fromYaml }}
{{- $_ := set $rule.metadata "namespace" .Release.Namespace }}
{{- $_ = merge $rule.metadata.labels (.Values.prometheusRule.labels | default dict) }}
{{ toYaml $rule }}
{{- end }}

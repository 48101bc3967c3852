{{/* The two ports that the service listens on, as YAML. Fails if it could not listen on them. */}}
{{- define "jobtracer.ports" -}}
{{- $webhook := .Values.webhookPort | default 10250 | int }}
{{- /* Port 8080 of a node is often taken, as by NodeLocal DNSCache. */}}
{{- $health := .Values.healthPort | default (.Values.hostNetwork | default false | ternary (add1 $webhook) 8080) | int }}
{{- if eq $webhook $health }}
{{- fail (printf "webhookPort and healthPort must differ, and both are %d" $webhook) }}
{{- end }}
{{- if gt $health 65535 }}
{{- fail "set healthPort, as there is no port after webhookPort" }}
{{- end }}
{{- if .Values.hostNetwork }}
{{- $owners := dict "10248" "the kubelet" "10249" "kube-proxy" "10250" "the kubelet" "10255" "the kubelet" "10256" "kube-proxy" }}
{{- range list (list "webhookPort" $webhook) (list "healthPort" $health) }}
{{- $owner := get $owners (last . | toString) }}
{{- if $owner }}
{{- fail (printf "with hostNetwork, %s cannot be %d, where %s listens: set it to a port that is free on the nodes, such as --set webhookPort=10280,healthPort=10281" (first .) (last .) $owner) }}
{{- end }}
{{- end }}
{{- end -}}
webhook: {{ $webhook }}
metrics: {{ $health }}
{{- end }}

{{- /* The kustomize Deployment, with the values laid over it. */ -}}
{{- $deployment := include "jobtracer.manifest" (list $ "base/deployment.yaml") | fromYaml }}
{{- $_ := set $deployment.spec "replicas" .Values.replicas }}

{{- $metadata := $deployment.spec.template.metadata }}
{{- $_ = merge $metadata.labels (.Values.podLabels | default dict) }}
{{- with .Values.podAnnotations }}
{{- $_ = set $metadata "annotations" . }}
{{- end }}

{{- $pod := $deployment.spec.template.spec }}
{{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{- $_ = set $pod $field $value }}
{{- end }}
{{- end }}
{{- range .Values.image.pullSecrets }}
{{- $_ = set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) }}
{{- end }}
{{- $_ = set $pod "volumes" (concat $pod.volumes (.Values.extraVolumes | default list)) }}

{{- if .Values.hostNetwork }}
{{- $level := dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" (lookup "v1" "Namespace" "" .Release.Namespace) }}
{{- if ne $level "privileged" }}
{{- fail (printf "the Pod Security level %s forbids hostNetwork: kubectl label namespace %s pod-security.kubernetes.io/enforce=privileged --overwrite" $level .Release.Namespace) }}
{{- end }}
{{- $_ = set $pod "hostNetwork" true }}
{{- /* The node's own resolver does not know a collector's Service. */}}
{{- $_ = set $pod "dnsPolicy" "ClusterFirstWithHostNet" }}
{{- /* A replica holds its node's ports, so with no node to spare a surge would wait for ever. */}}
{{- $_ = set $deployment.spec.strategy "rollingUpdate" (dict "maxSurge" 0 "maxUnavailable" 1) }}
{{- end }}

{{- $container := first $pod.containers }}
{{- $ports := include "jobtracer.ports" $ | fromYaml }}
{{- range $container.ports }}
{{- $_ = set . "containerPort" (get $ports .name) }}
{{- end }}
{{- $_ = set $container "image" (include "jobtracer.image" (list $ "webhook")) }}
{{- $_ = set $container "imagePullPolicy" .Values.image.pullPolicy }}
{{- $_ = set $container "env" (include "jobtracer.env" $ | fromYamlArray) }}
{{- $_ = set $container "resources" (.Values.resources | default dict) }}
{{- $_ = set $container "volumeMounts" (concat $container.volumeMounts (.Values.extraVolumeMounts | default list)) }}
{{ toYaml $deployment }}

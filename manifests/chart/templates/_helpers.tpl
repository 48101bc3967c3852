{{/* The objects of a kustomize manifest, moved to the release's namespace. Takes (list $ PATH). */}}
{{- define "jobtracer.manifest" -}}
{{- $root := index . 0 -}}
{{- $path := index . 1 -}}
{{- $text := $root.Files.Get $path | required (printf "the chart lacks %s" $path) -}}
{{- range splitList "\n---\n" ($text | replace "\r\n" "\n") }}
---
{{/* Through JSON, so that a namespace such as 123 stays a string. */ -}}
{{ fromYaml . | toJson | replace "jobtracer-system" $root.Release.Namespace | fromJson | toYaml }}
{{- end }}
{{- end }}

{{/* Takes (list $ "webhook") or (list $ "sidecar"). */}}
{{- define "jobtracer.image" -}}
{{- $root := index . 0 -}}
{{- $part := index . 1 -}}
{{- $image := $root.Values.image -}}
{{- $name := list (trimSuffix "/" $image.registry) (print "jobtracer-" $part) | compact | join "/" -}}
{{- get $image $part | default (printf "%s:%s" $name ($image.tag | default $root.Chart.AppVersion)) -}}
{{- end }}

{{/* Empty under `helm template`, where a lookup finds nothing and the cluster's APIs are unknown. */}}
{{- define "jobtracer.readsCluster" -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}yes{{ end }}
{{- end }}

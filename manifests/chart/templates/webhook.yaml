{{- /* The webhook and its certificate share a file, because a generated certificate differs at each use. */ -}}
{{- $configuration := include "jobtracer.manifest" (list $ "base/webhook.yaml") | fromYaml }}
{{- $namespace := .Release.Namespace }}

{{- if eq .Values.certificate.source "cert-manager" }}
{{- if and (include "jobtracer.readsCluster" $) (not (.Capabilities.APIVersions.Has "cert-manager.io/v1")) }}
{{- fail "this cluster has no cert-manager: install it, or add --set certificate.source=helm" }}
{{- end }}
{{- $_ := set $configuration.metadata.annotations "cert-manager.io/inject-ca-from" (print $namespace "/jobtracer") }}
{{ include "jobtracer.manifest" (list $ "certs/authority.yaml") }}
{{ include "jobtracer.manifest" (list $ "certs/certificate.yaml") }}
{{- end }}

{{- if eq .Values.certificate.source "helm" }}
{{- $secret := lookup "v1" "Secret" $namespace "jobtracer-tls" }}
{{- /* Keeping cert-manager's certificate would let it expire within 90 days, with nothing to renew it. */}}
{{- if dig "metadata" "annotations" "cert-manager.io/certificate-name" "" $secret }}
{{- fail (printf "the Secret jobtracer-tls is cert-manager's. Delete the Certificates jobtracer and jobtracer-ca if they are still there, and then: kubectl delete secret jobtracer-tls jobtracer-ca --namespace %s --ignore-not-found" $namespace) }}
{{- end }}
{{- $data := $secret.data | default dict }}
{{- if not (get $data "ca.crt") }}
{{- $authority := genCA "jobtracer-ca" 3650 }}
{{- $pair := genSignedCert "jobtracer" nil (list (printf "jobtracer.%s.svc" $namespace)) 3650 $authority }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- /* A renewal by certs/self-signed.sh leaves a longer bundle, which pods may still depend on. */}}
{{- $bundle := get $data "ca.crt" }}
{{- range (lookup $configuration.apiVersion $configuration.kind "" "jobtracer").webhooks }}
{{- $trusted := .clientConfig.caBundle | default "" }}
{{- if contains (b64dec $bundle) (b64dec $trusted) }}
{{- $bundle = $trusted }}
{{- end }}
{{- end }}
{{- $_ := set (first $configuration.webhooks).clientConfig "caBundle" $bundle }}
---
apiVersion: v1
kind: Secret
metadata:
  name: jobtracer-tls
  namespace: {{ quote $namespace }}
  labels:
    app.kubernetes.io/name: jobtracer
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
{{- end }}
---
{{ toYaml $configuration }}

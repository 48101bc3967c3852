{{- /*
cert-manager leaves a Certificate's Secret behind, and one of ours holds an authority's key. Helm deletes an object that
has a hook's name before it creates the hook, and the hook afterwards, so these remove the Secrets with no Job to run.
They are left out under `helm template`, as other tools give hooks other meanings.
*/ -}}
{{- if and (eq .Values.certificate.source "cert-manager") (include "jobtracer.readsCluster" $) }}
{{- range list "jobtracer-tls" "jobtracer-ca" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ . }}
  namespace: {{ quote $.Release.Namespace }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- end }}

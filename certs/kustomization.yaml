# Has cert-manager issue the serving certificate and keep the webhook's caBundle filled.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../manifests/chart/certs
patches:
  - patch: |-
      apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata:
        name: jobtracer
        annotations:
          cert-manager.io/inject-ca-from: jobtracer-system/jobtracer

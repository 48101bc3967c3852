# cert-manager's objects, for the chart and for ../../../certs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - authority.yaml
  - certificate.yaml

# The objects that the chart and ../../base both install. They are kept inside the chart, because Helm reads no file
# outside it and Flux drops symbolic links.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crd.yaml
  - rbac.yaml
  - policy-workloads.yaml
  - policy-grants.yaml
  - policy-events.yaml
  - state.yaml
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - webhook.yaml

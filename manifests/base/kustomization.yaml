# Everything but the serving certificate.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../chart/base
configurations:
  - image-fields.yaml
transformers:
  - pause-image
# ../set-images.sh edits these.
images:
  - name: jobtracer-webhook
    newName: jobtracer-webhook
    newTag: "0.1.0"
  - name: jobtracer-sidecar
    newName: jobtracer-sidecar
    newTag: "0.1.0"

apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: jobtracer
  namespace: jobtracer-system
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  # Not minAvailable, which would block every drain when there is one replica.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: jobtracer

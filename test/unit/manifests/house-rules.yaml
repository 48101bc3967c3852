# Rules that platform teams commonly enforce. policy-engines.test.ts holds our pods to them.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: house-rules
  annotations:
    pod-policies.kyverno.io/autogen-controllers: none
spec:
  rules:
    - name: restricted
      match: &pods
        any:
          - resources:
              kinds: [Pod]
      validate:
        podSecurity: { level: restricted, version: latest }
    - name: read-only-root
      match: *pods
      validate:
        pattern:
          spec:
            containers: &read-only
              - securityContext: { readOnlyRootFilesystem: true }
            =(initContainers): *read-only
    - name: pinned-tag
      match: *pods
      validate:
        pattern:
          spec:
            containers: &pinned
              - image: "*:* & !*:latest"
            =(initContainers): *pinned
    - name: own-registry
      match: *pods
      validate:
        pattern:
          spec:
            containers: &registry
              - image: registry.example.com/*
            =(initContainers): *registry
    - name: resources-stated
      match: *pods
      validate:
        pattern:
          spec:
            containers: &stated
              - resources:
                  requests: { cpu: "?*", memory: "?*" }
                  limits: { memory: "?*" }
            =(initContainers): *stated
    - name: no-secrets-in-variables
      match: *pods
      validate:
        pattern:
          spec:
            containers: &no-secrets
              - =(env):
                  - =(valueFrom): { X(secretKeyRef): "null" }
            =(initContainers): *no-secrets
    - name: named-by-label
      match: *pods
      validate:
        pattern:
          metadata:
            labels: { app.kubernetes.io/name: "?*" }
    - name: memory-above-zero
      match: *pods
      validate:
        pattern:
          spec:
            containers: &above-zero
              - resources:
                  limits: { memory: ">0" }
            =(initContainers): *above-zero
    - name: probes
      match: *pods
      validate:
        pattern:
          spec:
            containers: &probed
              - livenessProbe: { periodSeconds: ">0" }
            =(initContainers): *probed
    - name: cpu-limit
      match: *pods
      validate:
        pattern:
          spec:
            containers: &limited
              - resources:
                  limits: { cpu: "?*" }
            =(initContainers): *limited

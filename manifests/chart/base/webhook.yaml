apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: jobtracer
  labels:
    app.kubernetes.io/name: jobtracer
  annotations:
    # AKS would otherwise rewrite the namespaceSelector, and a server-side apply would then fail on the conflict.
    admissions.enforcer/disabled: "true"
webhooks:
  - name: pods.jobtracer.tracepusher.github.io
    admissionReviewVersions: [v1]
    # No caBundle: cert-manager or certs/self-signed.sh sets it, and applying this again must not wipe it.
    clientConfig:
      service:
        name: jobtracer
        namespace: jobtracer-system
        path: /mutate
        port: 443
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - kube-system
            - jobtracer-system
    # By owner, since the pods of a manualSelector Job have no job-name label.
    matchConditions:
      - name: owned-by-a-job
        expression: >-
          has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
          owner.kind == 'Job' && owner.apiVersion.startsWith('batch/') && has(owner.controller) && owner.controller)
    failurePolicy: Ignore
    timeoutSeconds: 2
    # A later webhook may add containers, or strip the sidecar's restartPolicy.
    reinvocationPolicy: IfNeeded
    sideEffects: NoneOnDryRun

# Keeps the service from reporting an Event in another component's name.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: jobtracer-events
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [events]
  matchConditions:
    - name: written-by-jobtracer
      expression: request.userInfo.username == 'system:serviceaccount:jobtracer-system:jobtracer'
  validations:
    - message: jobtracer may create Events only with source.component jobtracer
      reason: Forbidden
      # dyn, because the type checker also tries events.k8s.io, which RBAC does not grant.
      expression: dyn(object).?source.?component.orValue('') == 'jobtracer'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: jobtracer-events
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  policyName: jobtracer-events
  validationActions: [Deny]

# Holds the service's Roles and RoleBindings to one shape: a ServiceAccount may watch named pods beside it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: jobtracer-grants
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [roles, rolebindings]
  matchConditions:
    - name: written-by-jobtracer
      expression: request.userInfo.username == 'system:serviceaccount:jobtracer-system:jobtracer'
  variables:
    # The old object too, so that someone else's Role cannot be taken over by labelling it.
    - name: versions
      expression: "[dyn(object), dyn(oldObject)].filter(version, version != null)"
    - name: grant
      expression: dyn(object)
    - name: rules
      expression: "has(variables.grant.rules) && variables.grant.rules != null ? variables.grant.rules : []"
  validations:
    - message: >-
        jobtracer may write only its own grants: named jobtracer-watch-<hash>, with its
        app.kubernetes.io/managed-by label and the tracepusher/service-account annotation
      reason: Forbidden
      expression: >-
        variables.versions.all(version, version.metadata.name.matches('^jobtracer-watch-[a-z0-9]+$') &&
        version.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'jobtracer' &&
        version.metadata.?annotations[?'tracepusher/service-account'].hasValue())
    # An empty resourceNames would grant every pod, and so would an empty name in it.
    - message: a Role of jobtracer's may grant only watch on pods, by name
      reason: Forbidden
      expression: >-
        request.operation == 'DELETE' || request.resource.resource != 'roles' ||
        (size(variables.rules) <= 1 && variables.rules.all(rule,
        rule.apiGroups == [''] && rule.resources == ['pods'] && rule.verbs == ['watch'] &&
        has(rule.resourceNames) && size(rule.resourceNames) > 0 && !('' in rule.resourceNames)))
    - message: a RoleBinding of jobtracer's must give the Role of the same name to one ServiceAccount of the same namespace
      reason: Forbidden
      expression: >-
        request.operation == 'DELETE' || request.resource.resource != 'rolebindings' ||
        (variables.grant.roleRef.kind == 'Role' && variables.grant.roleRef.name == variables.grant.metadata.name &&
        has(variables.grant.subjects) && size(variables.grant.subjects) == 1 &&
        variables.grant.subjects.all(subject, subject.kind == 'ServiceAccount' &&
        subject.?namespace.orValue(request.namespace) == request.namespace))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: jobtracer-grants
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  policyName: jobtracer-grants
  validationActions: [Deny]

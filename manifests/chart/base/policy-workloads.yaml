# Holds the service's patches of pods and Jobs to its two annotations and its own sidecar's image.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: jobtracer-workloads
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [jobs]
  matchConditions:
    - name: written-by-jobtracer
      expression: request.userInfo.username == 'system:serviceaccount:jobtracer-system:jobtracer'
  variables:
    - name: pauseImage
      expression: "'registry.k8s.io/pause:3.10'"
    - name: pauseName
      expression: variables.pauseImage.substring(variables.pauseImage.lastIndexOf('/') + 1)
    # Not any name with a dot, which on a public registry may be an owner's.
    - name: knownRegistry
      expression: >-
        '(^|[.])(localhost|(docker|ghcr|quay|gcr|azurecr)[.]io|pkg[.]dev|ecr[.]aws|(amazonaws|gitlab)[.]com)$'
    - name: marks
      expression: "['tracepusher/sent', 'tracepusher/trace-id']"
    - name: metadata
      expression: dyn(object.metadata)
    - name: oldMetadata
      expression: dyn(oldObject.metadata)
    # A policy sees an update after other webhooks have added to it, as Kyverno does. managedFields tells their part
    # from ours: the API server records the caller's changes there first, under the fieldManager of the request.
    - name: manager
      expression: dyn(request.options).?fieldManager.orValue('')
    # A caller can keep its changes from being recorded. The record is then gone, or exactly as it was.
    # For the manager kubectl, the API server itself rewrites an annotation and does not record that.
    - name: isRecorded
      expression: >-
        variables.manager.startsWith('jobtracer') && has(variables.metadata.managedFields) &&
        variables.metadata.?managedFields != variables.oldMetadata.?managedFields
    # Past ten managers, the API server merges some entries into ancient-changes.
    - name: written
      expression: >-
        variables.metadata.?managedFields.orValue([])
        .filter(entry, entry.?manager.orValue('') in [string(variables.manager), 'ancient-changes'])
        .map(entry, entry.?fieldsV1[?'f:metadata'].orValue({}))
    # Each key of the labels or annotations that was removed, or was set by the caller and not by a webhook.
    - name: changes
      expression: >-
        ['labels', 'annotations'].map(field,
        [[variables.oldMetadata[?field].orValue({}), variables.metadata[?field].orValue({})]].map(pair,
        pair[0].filter(key, !(key in pair[1])) +
        pair[1].filter(key, pair[0][?key] != pair[1][?key] && (!variables.isRecorded ||
        variables.written.exists(fields, fields[?('f:' + field)][?('f:' + key)].hasValue()))))[0])
    # Read as maps, so that fields added by a later Kubernetes are compared too.
    - name: spec
      expression: dyn(object.spec)
    - name: oldSpec
      expression: dyn(oldObject.spec)
  validations:
    - message: jobtracer may change no annotation but tracepusher/sent and tracepusher/trace-id
      reason: Forbidden
      expression: variables.changes[1].all(key, key in variables.marks)
    - message: jobtracer may not change labels, finalizers, owners or generateName
      reason: Forbidden
      expression: >-
        size(variables.changes[0]) == 0 &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.metadata.?generateName == oldObject.metadata.?generateName
    - message: jobtracer may not change a workload's spec
      reason: Forbidden
      expression: >-
        size(variables.spec) == size(variables.oldSpec) &&
        variables.oldSpec.all(field, field in variables.spec &&
        (field == 'initContainers' || variables.spec[field] == variables.oldSpec[field]))
    # The API server itself refuses to add, remove or reorder a pod's containers.
    # Another webhook may pin the pause image to a digest, or move it as it moved the sidecar: into the same
    # repository path, or behind the prefix that it put before the sidecar's well-known registry.
    - message: jobtracer may change no init container but its own sidecar, and that only to the pause image
      reason: Forbidden
      expression: >-
        !has(variables.spec.initContainers) ||
        variables.spec.initContainers.all(container, container in variables.oldSpec.initContainers ||
        (container.name == 'jobtracer' &&
        variables.oldSpec.initContainers.exists(old,
        has(old.env) && old.env.exists(entry, entry.name == 'JOBTRACER_CONTEXT') &&
        [string(container.image), container.image.split('@')[0]].exists(image, image == variables.pauseImage ||
        old.image.split('/').exists(part, [old.image.substring(0, old.image.indexOf(part))].exists(prefix,
        prefix.endsWith('/') && (image == prefix + variables.pauseName ||
        (image == prefix + variables.pauseImage && part.matches(variables.knownRegistry)))))) &&
        size(old) == size(container) &&
        old.all(field, field == 'image' || (field in container && container[field] == old[field])))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: jobtracer-workloads
  labels:
    app.kubernetes.io/name: jobtracer
spec:
  policyName: jobtracer-workloads
  validationActions: [Deny]

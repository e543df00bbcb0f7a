apiVersion: v1
kind: ServiceAccount
metadata: {{- include "ebbtide.metadata" . | nindent 2 }}
---
{{ include "ebbtide.grant" (dict "root" . "purpose" "drain") }}
rules:
  # Its UID tells one cluster from another.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # What decides when a pod may go.
  - apiGroups: [""]
    resources: [pods, replicationcontrollers, services, persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list, watch]}
  # Which Jobs an eviction would fail, and which pods are leaders.
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
  {{- if .Values.rbac.replaceFirst }}
  # Detaches a pod from its ReplicaSet, and hands it back.
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  {{- end }}
  {{- if .Values.rbac.force }}
  # Forces a pod, when an admin asks.
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  {{- end }}
  {{- if .Values.placeholders.enabled }}
  # Copies a pod's requests and constraints to its placeholder.
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  {{- end }}
---
# Events about nodes live in the namespace `default`.
{{ include "ebbtide.grant" (dict "root" . "purpose" "events" "namespace" "default") }}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
{{- if .Values.placeholders.enabled }}
---
{{ include "ebbtide.grant" (dict "root" . "purpose" "placeholders" "namespace" .Values.placeholders.namespace) }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete]}
{{- end }}

apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "ebbtide.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  # With Postgres down no replica is ready, and that must not hold up somebody else's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "ebbtide.selector" . | nindent 6 }}

{{- if .Values.placeholders.enabled }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ .Values.placeholders.priorityClass | quote }}
  labels: {{- include "ebbtide.labels" . | nindent 4 }}
description: Holds room for pods that Ebbtide is about to move.
# The lowest priority for which the cluster autoscaler still adds nodes.
value: -10
preemptionPolicy: Never
{{- if ne .Values.placeholders.namespace .Release.Namespace }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ .Values.placeholders.namespace | quote }}
  labels:
    {{- include "ebbtide.labels" . | nindent 4 }}
    # Ebbtide may create pods here, and this keeps them from being privileged.
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
{{- end }}

{{- define "ebbtide.name" -}}
{{ contains "ebbtide" .Release.Name | ternary .Release.Name (printf "%s-ebbtide" .Release.Name) }}
{{- end }}

{{- define "ebbtide.selector" -}}
app.kubernetes.io/name: ebbtide
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ebbtide.labels" -}}
{{ include "ebbtide.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object in the release's namespace. */}}
{{- define "ebbtide.metadata" -}}
name: {{ include "ebbtide.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "ebbtide.labels" . | nindent 2 }}
{{- end }}

{{- define "ebbtide.scheme" -}}
{{ empty .Values.tls.secret | ternary "http" "https" }}
{{- end }}

{{/*
A binding to the service account, then its role up to the rules: in .namespace, or else in the whole cluster.
Its name has the release's namespace in it, since releases in two namespaces may share a name.
*/}}
{{- define "ebbtide.grant" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $name := printf "%s:%s:%s" .root.Release.Namespace (include "ebbtide.name" .root) .purpose }}
{{- $metadata := dict "name" $name "labels" (include "ebbtide.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "ebbtide.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
{{- end }}

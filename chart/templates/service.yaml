apiVersion: v1
kind: Service
metadata:
  {{- include "ebbtide.metadata" . | nindent 2 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "ebbtide.selector" . | nindent 4 }}
  ports:
    - name: {{ include "ebbtide.scheme" . }}
      port: {{ .Values.service.port }}
      targetPort: api

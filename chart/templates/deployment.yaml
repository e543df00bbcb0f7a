{{- $scheme := include "ebbtide.scheme" . | upper }}
{{- $repository := required "set image.repository to where you pushed Ebbtide's image" .Values.image.repository -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "ebbtide.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "ebbtide.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "ebbtide.labels" . | nindent 8 }}
      annotations:
        # The server reads its settings file once, so a change must restart it.
        checksum/config: {{ toYaml .Values.config | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "ebbtide.name" . }}
      # Service links would add variables that start with EBBTIDE_.
      enableServiceLinks: false
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          # Ignore cordoned nodes. Otherwise a replica could not move to the only node that is left.
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "ebbtide.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ebbtide
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          args: [serve]
          ports:
            - {name: api, containerPort: 8080}
          env:
            - {name: EBBTIDE_LISTEN, value: "0.0.0.0:8080"}
            - {name: EBBTIDE_CONFIG, value: /etc/ebbtide/config.yaml}
            - {name: EBBTIDE_PLACEHOLDER_NAMESPACE, value: {{ quote .Values.placeholders.namespace }}}
            - {name: EBBTIDE_PLACEHOLDER_PRIORITY_CLASS, value: {{ quote .Values.placeholders.priorityClass }}}
            {{- range $name, $source := dict "DATABASE_URL" .Values.database "EBBTIDE_ADMIN_TOKEN" .Values.adminToken }}
            - name: {{ $name }}
              valueFrom:
                secretKeyRef: {name: {{ quote $source.secret }}, key: {{ quote $source.key }}}
            {{- end }}
            {{- if .Values.tls.secret }}
            - {name: EBBTIDE_TLS_CERT, value: /etc/ebbtide-tls/tls.crt}
            - {name: EBBTIDE_TLS_KEY, value: /etc/ebbtide-tls/tls.key}
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - {name: {{ quote $name }}, value: {{ quote $value }}}
            {{- end }}
          # The server listens only once Postgres has answered and its schema is up to date.
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Lets the Service drop the pod before it stops listening.
            preStop:
              sleep: {seconds: 3}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/ebbtide/config.yaml, subPath: config.yaml, readOnly: true}
            {{- if .Values.tls.secret }}
            - {name: tls, mountPath: /etc/ebbtide-tls, readOnly: true}
            {{- end }}
            {{- range $index, $name := .Values.secrets }}
            - {name: secret-{{ $index }}, mountPath: /etc/ebbtide/secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "ebbtide.name" . }}}
        {{- with .Values.tls.secret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- range $index, $name := .Values.secrets }}
        - name: secret-{{ $index }}
          secret: {secretName: {{ quote $name }}}
        {{- end }}

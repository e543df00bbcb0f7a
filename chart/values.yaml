image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  pullSecrets: []

replicas: 2

# Secrets that you create in the release's namespace. The chart holds no secret itself.
database:
  secret: ebbtide
  key: database-url
adminToken:
  secret: ebbtide
  key: admin-token
tls:
  # A kubernetes.io/tls Secret. With it, the server speaks HTTPS only.
  secret: ""
# Further Secrets, for the settings file. Their keys appear as /etc/ebbtide/secrets/NAME/KEY.
secrets: []

# The settings file: clusters, oidc and webhooks. Paths in it are relative to /etc/ebbtide.
config: {}
# Further environment variables, such as EBBTIDE_CLUSTER_NAME.
env: {}

rbac:
  # Lets Ebbtide patch pods. Without it, no pod is replaced first.
  replaceFirst: true
  # Lets Ebbtide delete pods. Without it, not even an admin can force a pod past its budget.
  force: true

placeholders:
  # Without them, reserve_capacity reserves nothing.
  enabled: true
  # Created, unless it is the release's own.
  namespace: ebbtide
  priorityClass: ebbtide-placeholder

service:
  type: ClusterIP
  port: 8080
  annotations: {}

# Memory grows with the number of pods in the cluster, so no limit fits all.
resources:
  requests:
    cpu: 100m
    memory: 128Mi

podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

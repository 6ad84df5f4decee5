# No image is published: build the Dockerfile, push the result where the hub and the spokes can pull it, and set it here.
image:
  repository: localhost/modfleet
  # Empty: the chart's appVersion.
  tag: ''
  # Such as sha256:…; overrides the tag.
  digest: ''
  pullPolicy: IfNotPresent
  # Names of Secrets in the release's namespace.
  pullSecrets: []

# The agent reports what each node runs. The hub delivers it to every cluster that a module selects.
agent:
  # If false, no pod runs on the spokes, and health is based on KMM's counts. Spokes still get their namespaces and permissions.
  enabled: true
  # A full reference, for spokes that pull from another registry. Empty: the image above.
  image: ''
  # Names of Secrets in the namespace modfleet-agent on each spoke.
  pullSecrets: []

# More than one requires database.secretName.
replicas: 1

# `observe` writes no work and no module status, and is granted neither permission.
mode: manage
# This hub's name in the database. Each hub that shares a database requires a unique name.
hub: local
# Include the other hubs of a shared database in REST responses.
showAllHubs: false
# How long a new delivery counts as Progressing rather than Degraded.
progressGrace: 10m
# How long a cluster must stay deselected before it loses its driver.
removalDelay: 30s
# From Kubernetes 1.30, a ValidatingAdmissionPolicy denies an unapproved deletion of a module or its CRD, with no webhook.
deletionGuard: true
# From Kubernetes 1.30, the CLI signs in with the user's kubeconfig. Only one release on a hub can enable this.
kubeconfigSignIn: true
historyRetention: 90d
# Such as 20Gi, and at least 100Mi. Beyond it, the oldest history is deleted.
# Empty: 60% of the volume, or no limit with an external database.
historyMaxSize: ''
logLevel: info
# Create the ManagedClusterModule CRD at startup if it is absent. An existing CRD is never modified.
installCrd: true

database:
  # A Secret that contains a PostgreSQL URL. Empty: the embedded database, on the volume below.
  secretName: ''
  secretKey: DATABASE_URL
  # The PersistentVolumeClaim is retained when the release is uninstalled.
  volume:
    size: 10Gi
    # Empty: the cluster's default class. It must provide block or local storage, not NFS.
    storageClass: ''
    # An existing PersistentVolumeClaim to use instead of creating one.
    existingClaim: ''

# How drivers' images are checked before delivery: registry, kmm or off.
imageCheck: registry
registry:
  # A ConfigMap with additional CA certificates to trust.
  ca: { configMap: '', key: ca.crt }
  # Such as http://proxy.example.com:3128
  proxy: ''
  # Such as { quay.io/vendor: mirror.example.com/vendor }
  mirrors: {}
  # A pull Secret in the release's namespace, for registries that a module's imageRepoSecret does not cover.
  pullSecret: ''

# Empty lists keep the service's defaults.
rules:
  # The allowed path prefixes of hostPath volumes.
  hostPaths: []
  # The kinds that a policy may deliver as companions.
  companionKinds: []

# Pod diagnosis through OCM's cluster-proxy. Setting url enables it, and grants `get` on Secrets named secretName in every namespace.
clusterProxy:
  url: ''
  ca: { configMap: '', key: ca.crt }
  secretName: modfleet

# The Prometheus or Thanos server of metric gates. Without url, no cluster passes a policy's rollout.analysis.
prometheus:
  url: ''
  ca: { configMap: '', key: ca.crt }
  # A Secret with a bearer token.
  token: { secretName: '', key: token }
  # Send modfleet's own service account token instead, as OpenShift's Thanos Querier expects.
  useServiceAccountToken: false

tls:
  # The issuer of the certificate for REST and the webhooks: helm, cert-manager or openshift.
  provider: helm
  # For cert-manager, such as { kind: ClusterIssuer, name: internal-ca }. Empty: the chart creates a private CA.
  issuerRef: {}
  # Serve REST without TLS, for a service mesh with mTLS. Without one, bearer tokens cross the network in plain text.
  plainHttp: false

webhook:
  enabled: true
  port: 9443
  # The pod webhook, for namespaces labelled modfleet.io/inject-secrets=enabled.
  secretInjection: true

# Use '::' on an IPv6 cluster.
listenAddress: 0.0.0.0
service:
  type: ClusterIP
  port: 8080
  annotations: {}

ingress:
  enabled: false
  host: ''
  className: ''
  # Empty: the controller's default certificate.
  tlsSecret: ''
  # The backend serves HTTPS unless tls.plainHttp is set. Most controllers require an annotation for that.
  annotations: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach REST and /metrics, besides pods of the release's namespace.
  # For kubeconfigSignIn, include the API server's addresses.
  from: []

monitoring:
  serviceMonitor: false
  alerts: false
  # The dashboard's URL, for the links in alerts. Empty: the ingress host, or else a port-forward to localhost:8080.
  externalUrl: ''
  # Added to the ServiceMonitor and the PrometheusRule, for a Prometheus that selects by label.
  labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  grafanaDashboard: false

resources:
  requests: { cpu: 250m, memory: 512Mi }
  limits: { memory: 1536Mi }

# Merged over the restricted defaults. Any runAsUser works.
podSecurityContext: {}
podLabels: {}
podAnnotations: {}
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
# For configuration that the values above do not cover, such as the database's CA certificate.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

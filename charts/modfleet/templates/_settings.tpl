{{/* The service's environment, as a map. An empty value selects the service's default. */}}
{{- define "modfleet.settings" -}}
{{- $mirrors := list }}
{{- range $from, $to := .Values.registry.mirrors }}{{ $mirrors = append $mirrors (printf "%s=%s" $from $to) }}{{ end }}
MODFLEET_HOST: {{ .Values.listenAddress | quote }}
MODFLEET_PORT: "8080"
MODFLEET_AUTH: kubernetes
MODFLEET_MODE: {{ .Values.mode | quote }}
MODFLEET_NAMESPACE: {{ .Release.Namespace | quote }}
MODFLEET_HUB: {{ .Values.hub | quote }}
MODFLEET_SHOW_ALL_HUBS: {{ .Values.showAllHubs | quote }}
MODFLEET_REMOVAL_DELAY: {{ .Values.removalDelay | quote }}
MODFLEET_PROGRESS_GRACE: {{ .Values.progressGrace | quote }}
MODFLEET_HISTORY_RETENTION: {{ .Values.historyRetention | quote }}
MODFLEET_HISTORY_MAX_SIZE: {{ include "modfleet.historyMaxSize" . | quote }}
MODFLEET_LOG_LEVEL: {{ .Values.logLevel | quote }}
MODFLEET_INSTALL_CRD: {{ .Values.installCrd | quote }}
{{- /* YAML parses an unquoted `off` as false. */}}
MODFLEET_IMAGE_CHECK: {{ .Values.imageCheck | default "off" | quote }}
MODFLEET_REGISTRY_PROXY: {{ .Values.registry.proxy | quote }}
MODFLEET_REGISTRY_MIRRORS: {{ join "," $mirrors | quote }}
MODFLEET_REGISTRY_PULL_SECRET: {{ .Values.registry.pullSecret | quote }}
MODFLEET_HOST_PATHS: {{ join "," .Values.rules.hostPaths | quote }}
MODFLEET_COMPANION_KINDS: {{ join "," .Values.rules.companionKinds | quote }}
{{- /* `helm upgrade --reuse-values` from a release without these values leaves `agent` unset. */}}
{{- $agent := .Values.agent | default dict }}
{{- if dig "enabled" true $agent }}
MODFLEET_AGENT_IMAGE: {{ $agent.image | default (include "modfleet.image" .) | quote }}
MODFLEET_AGENT_PULL_SECRETS: {{ join "," $agent.pullSecrets | quote }}
{{- end }}
{{- if not .Values.database.secretName }}
MODFLEET_DATA_DIR: /var/lib/modfleet/data
{{- end }}
{{- if .Values.tls.plainHttp }}
MODFLEET_PLAIN_HTTP: "true"
{{- else }}
MODFLEET_TLS_CERT_DIR: /etc/modfleet/tls
{{- end }}
{{- if .Values.webhook.enabled }}
MODFLEET_WEBHOOK_CERT_DIR: /etc/modfleet/webhook-tls
MODFLEET_WEBHOOK_PORT: {{ .Values.webhook.port | quote }}
MODFLEET_SECRET_INJECTION: {{ .Values.webhook.secretInjection | quote }}
{{- end }}
{{- if .Values.registry.ca.configMap }}
MODFLEET_REGISTRY_CA_FILE: /etc/modfleet/registry-ca/{{ .Values.registry.ca.key }}
{{- end }}
{{- $prometheus := .Values.prometheus | default dict }}
{{- if $prometheus.url }}
MODFLEET_PROMETHEUS_URL: {{ $prometheus.url | quote }}
{{- if dig "ca" "configMap" "" $prometheus }}
MODFLEET_PROMETHEUS_CA_FILE: /etc/modfleet/prometheus-ca/{{ dig "ca" "key" "ca.crt" $prometheus }}
{{- end }}
{{- if dig "token" "secretName" "" $prometheus }}
MODFLEET_PROMETHEUS_TOKEN_FILE: /etc/modfleet/prometheus-token/{{ dig "token" "key" "token" $prometheus }}
{{- else if $prometheus.useServiceAccountToken }}
{{- if not (hasPrefix "https://" $prometheus.url) }}{{ fail "prometheus.useServiceAccountToken requires an https:// prometheus.url, since that token can write to every cluster." }}{{ end }}
MODFLEET_PROMETHEUS_TOKEN_FILE: /var/run/secrets/kubernetes.io/serviceaccount/token
{{- end }}
{{- end }}
{{- if .Values.clusterProxy.url }}
MODFLEET_CLUSTER_PROXY_URL: {{ .Values.clusterProxy.url | quote }}
MODFLEET_CLUSTER_PROXY_SECRET: {{ .Values.clusterProxy.secretName | quote }}
{{- if .Values.clusterProxy.ca.configMap }}
MODFLEET_CLUSTER_PROXY_CA_FILE: /etc/modfleet/cluster-proxy-ca/{{ .Values.clusterProxy.ca.key }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Returns historyMaxSize. Fails unless it is unset, empty or at least 100Mi, which a JSON schema cannot express. */}}
{{- define "modfleet.historyMaxSize" -}}
{{- /* `default` would treat the number 0 as unset. */}}
{{- $size := kindIs "invalid" .Values.historyMaxSize | ternary "" (toString .Values.historyMaxSize) }}
{{- if and $size (lt (include "modfleet.parseQuantity" $size | float64) (mulf 100 1024 1024)) }}
{{- fail (printf "historyMaxSize must be empty or a quantity of at least 100Mi, such as 500Mi or 20Gi, but is %q." $size) }}
{{- end }}
{{- $size }}
{{- end -}}

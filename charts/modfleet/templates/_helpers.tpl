{{/* Truncated to leave room for the longest suffix that the templates add. */}}
{{- define "modfleet.name" -}}
{{- contains "modfleet" .Release.Name | ternary .Release.Name (printf "%s-modfleet" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "modfleet.image" -}}
{{- with .Values.image }}{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}{{ end -}}
{{- end -}}

{{- define "modfleet.selector" -}}
app.kubernetes.io/name: modfleet
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "modfleet.labels" -}}
{{ include "modfleet.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Takes (list root name namespace), with an empty namespace for a cluster-scoped object. Labels come last, so that a caller can append more. */}}
{{- define "modfleet.objectMetadata" -}}
name: {{ index . 1 }}
{{- with index . 2 }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- include "modfleet.labels" (first .) | nindent 2 }}
{{- end -}}

{{/* The metadata of most objects. */}}
{{- define "modfleet.metadata" -}}
{{ include "modfleet.objectMetadata" (list . (include "modfleet.name" .) .Release.Namespace) }}
{{- end -}}

{{- define "modfleet.serviceHost" -}}
{{ include "modfleet.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "modfleet.webhookService" -}}
{{ include "modfleet.name" . }}-webhook
{{- end -}}

{{- define "modfleet.scheme" -}}
{{ .Values.tls.plainHttp | ternary "http" "https" }}
{{- end -}}

{{/* The Service's name in a path of the API server's service proxy, and in the RBAC rule for that path. */}}
{{- define "modfleet.proxyName" -}}
{{ include "modfleet.scheme" . }}:{{ include "modfleet.name" . }}:rest
{{- end -}}

{{/* Non-empty if sign-in with a kubeconfig is on. After `helm upgrade --reuse-values`, the value may be unset. */}}
{{- define "modfleet.hasSessions" -}}
{{- if and (ne (toString .Values.kubeconfigSignIn) "false") (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}true{{ end -}}
{{- end -}}

{{/* The certificate provider, or empty if neither REST nor the webhooks use TLS. */}}
{{- define "modfleet.tlsProvider" -}}
{{- if or .Values.webhook.enabled (not .Values.tls.plainHttp) }}{{ .Values.tls.provider }}{{ end -}}
{{- end -}}

{{/* Each provider has its own Secret, so that changing tls.provider cannot conflict with a Secret that the previous provider owns. */}}
{{- define "modfleet.tlsSecret" -}}
{{ include "modfleet.name" . }}-tls{{ if ne .Values.tls.provider "helm" }}-{{ .Values.tls.provider }}{{ end }}
{{- end -}}

{{/* OpenShift issues one certificate for each Service. The other providers issue one with both DNS names. */}}
{{- define "modfleet.webhookSecret" -}}
{{ include "modfleet.tlsSecret" . }}{{ if eq .Values.tls.provider "openshift" }}-webhook{{ end }}
{{- end -}}

{{/* Takes (list root kind name namespace account): binds the role of that name to a ServiceAccount in the release's namespace. */}}
{{- define "modfleet.binding" -}}
{{- $root := index . 0 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}Binding
metadata:
  {{- include "modfleet.objectMetadata" (list $root (index . 2) (index . 3)) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ index . 2 }}
subjects:
  - kind: ServiceAccount
    name: {{ index . 4 }}
    namespace: {{ $root.Release.Namespace | quote }}
{{- end -}}

{{- define "modfleet.monitoringMetadata" -}}
{{ include "modfleet.metadata" . }}
  {{- with .Values.monitoring.labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* Converts a Kubernetes quantity, such as 0.15Gi or 2e8, to a number. Returns nothing if the string is not a quantity. */}}
{{- define "modfleet.parseQuantity" -}}
{{- $decimalMultipliers := dict "n" 1e-9 "u" 1e-6 "m" 1e-3 "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18 }}
{{- $binaryMultipliers := dict "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 "Pi" 0x1p50 "Ei" 0x1p60 }}
{{- if regexMatch `^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+|[numkMGTPE]|[KMGTPE]i)?$` . }}
{{- $suffix := regexFind "[A-Za-z]*$" . }}
{{- mulf (trimSuffix $suffix .) (get (merge $decimalMultipliers $binaryMultipliers) $suffix) }}
{{- end }}
{{- end -}}

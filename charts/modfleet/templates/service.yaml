{{- $annotations := deepCopy .Values.service.annotations -}}
{{- if eq (include "modfleet.tlsProvider" .) "openshift" -}}
{{- $_ := set $annotations "service.beta.openshift.io/serving-cert-secret-name" (include "modfleet.tlsSecret" .) -}}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "modfleet.metadata" . | nindent 2 }}
  annotations: {{ toJson $annotations }}
spec:
  type: {{ .Values.service.type }}
  {{- if not .Values.database.secretName }}
  # Plans and rollout actions need no database, and there is no other pod to serve them.
  publishNotReadyAddresses: true
  {{- end }}
  selector:
    {{- include "modfleet.selector" . | nindent 4 }}
  ports:
    - { name: rest, port: {{ .Values.service.port }}, targetPort: rest, appProtocol: {{ include "modfleet.scheme" . }} }

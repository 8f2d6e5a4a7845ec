{{- if .Values.evictionWebhook }}
{{- $name := include "drover.webhookName" . }}
{{- /* Each install or upgrade makes them anew, and restarts the operator. */}}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $certificate := genSelfSignedCert "drover-operator" nil (list $host) 3650 }}
{{- $token := randAlphaNum 40 | lower }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
data:
  tls.crt: {{ b64enc $certificate.Cert }}
  tls.key: {{ b64enc $certificate.Key }}
  token: {{ b64enc $token | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    app.kubernetes.io/name: drover-operator
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
  ports:
    - {name: https, port: 443, targetPort: webhook}
---
# It only listens. The disruption budgets do the refusing, so nothing depends on its being up.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ .Release.Namespace }}-{{ .Release.Name }}-evictions
webhooks:
  - name: evictions.drover.slinky.schedmd.com
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    clientConfig:
      caBundle: {{ b64enc $certificate.Cert }}
      service: {name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}, path: /{{ $token }}}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction], scope: Namespaced}
    # An objectSelector would see the Eviction's labels, not the pod's.
    matchConditions:
      - {name: named-like-a-worker, expression: "request.name.matches('-.+-[0-9]+$')"}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          {{- if .Values.watchNamespace }}
          operator: In
          values: [{{ quote .Values.watchNamespace }}]
          {{- else }}
          operator: NotIn
          values: [kube-system, kube-node-lease]
          {{- end }}
{{- end }}

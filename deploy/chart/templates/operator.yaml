apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: drover-operator
    app.kubernetes.io/instance: {{ .Release.Name | quote }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: drover-operator
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: drover-operator
        app.kubernetes.io/instance: {{ .Release.Name | quote }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
        {{- if .Values.evictionWebhook }}
        drover/restart-for-certificate: {{ randAlphaNum 8 | quote }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      {{- if .Values.evictionWebhook }}
      volumes:
        - {name: webhook, secret: {secretName: {{ include "drover.webhookName" . }}}}
      {{- end }}
      containers:
        - name: operator
          image: {{ .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: [drover, operator]
          args:
            - {{ print "--image=" .Values.image | quote }}
            - {{ print "--lease=" .Release.Name | quote }}
            - {{ print "--cluster-domain=" .Values.clusterDomain | quote }}
            {{- with .Values.watchNamespace }}
            - {{ print "--watch-namespace=" . | quote }}
            {{- end }}
          {{- if .Values.evictionWebhook }}
            - --webhook=/etc/drover/webhook
          volumeMounts:
            - {name: webhook, mountPath: /etc/drover/webhook, readOnly: true}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if .Values.evictionWebhook }}
            - {name: webhook, containerPort: 8443}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}

{{- /* A Service's name starts with a letter, has no dots and is at most 63 long. A release's has 53. */}}
{{- define "drover.webhookName" }}evictions-{{ replace "." "-" .Release.Name }}{{ end }}

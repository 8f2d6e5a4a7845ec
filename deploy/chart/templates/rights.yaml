{{- define "drover.binding" }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ .release.Name | quote }}, namespace: {{ .release.Namespace | quote }}}
{{- end }}
{{- $prefix := printf "%s-%s" .Release.Namespace .Release.Name }}
{{- $role := ternary "Role" "ClusterRole" (ne .Values.watchNamespace "") }}
{{- /* Two releases would have a Lease each, and undo each other's work. */}}
{{- $scope := default "*" .Values.watchNamespace }}
{{- range (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "").items }}
{{- $notes := default dict .metadata.annotations }}
{{- $theirs := get $notes "drover/watches" }}
{{- if and $theirs (ne .metadata.name (print $prefix "-hosts")) (or (eq $theirs $scope) (has "*" (list $theirs $scope))) }}
{{- fail (printf "the release %s in namespace %s already manages %s; upgrade that one, or give each a watchNamespace of its own"
      (get $notes "meta.helm.sh/release-name") (get $notes "meta.helm.sh/release-namespace")
      (ternary "all namespaces" (print "the namespace " $theirs) (eq $theirs "*"))) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  name: {{ $prefix }}-clusters
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
  - {apiGroups: [slinky.schedmd.com], resources: [slurmclusters], verbs: [list, watch]}
  - {apiGroups: [slinky.schedmd.com], resources: [slurmclusters/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods, services, configmaps], verbs: &manage [get, list, watch, create, patch, delete]}
  - {apiGroups: [apps], resources: [statefulsets, deployments], verbs: *manage}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *manage}
  - {apiGroups: [""], resources: [secrets], verbs: [get, create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  name: {{ $prefix }}-clusters
  {{- with .Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
{{- include "drover.binding" (dict "kind" $role "name" (print $prefix "-clusters") "release" .Release) }}
---
# For cordons and the sizes of hosts, and to see whether there is a default storage class.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $prefix }}-hosts
  annotations:
    drover/watches: {{ quote $scope }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $prefix }}-hosts
{{- include "drover.binding" (dict "kind" "ClusterRole" "name" (print $prefix "-hosts") "release" .Release) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $prefix }}-lease
  namespace: {{ .Release.Namespace | quote }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ .Release.Name | quote }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $prefix }}-lease
  namespace: {{ .Release.Namespace | quote }}
{{- include "drover.binding" (dict "kind" "Role" "name" (print $prefix "-lease") "release" .Release) }}

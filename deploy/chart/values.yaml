# Of the operator, and of the clusters that name no other.
image: localhost/drover:dev
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by.
replicas: 1

# With a namespace here, the operator has rights in that one alone.
watchNamespace: ""
clusterDomain: cluster.local

# Without it, the eviction of a busy pod is refused and drains nothing, unless its host is cordoned.
evictionWebhook: true

resources:
  requests: {cpu: 20m, memory: 64Mi}
nodeSelector: {}
tolerations: []

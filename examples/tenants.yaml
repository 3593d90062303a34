# Each tenant runs only on its own nodes, and nobody else runs there.
# A namespace joins a tenant by label: kubectl label namespace shop tenant=acme
apiVersion: assignments.kube-valet.io/v1alpha1
kind: NodeAssignmentGroup
metadata:
  name: tenants
spec:
  targetLabels:
    node-role.kubernetes.io/worker: ""
  # These namespaces' DaemonSets still run on the tenants' nodes.
  daemonSetNamespaces: [logging]
  assignments:
    # Empty: a node never passes to a tenant while it runs someone else's pods.
    - {name: acme, numDesired: 2, access: Exclusive, takeNodes: Empty}
    - {name: globex, numDesired: 1, access: Exclusive, takeNodes: Empty}
  defaultAssignment:
    name: shared
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: tenants
spec:
  enforced: true
  namespaceSelector:
    matchExpressions:
      - {key: tenant, operator: Exists}
  scheduling:
    pools:
      - {group: tenants, assignmentFromNamespaceLabel: tenant}

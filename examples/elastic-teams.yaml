# Two teams and a night batch share one set of nodes. Each team is guaranteed some, and all three grow into the rest.
# A namespace joins by label: kubectl label namespace shop team=web
apiVersion: assignments.kube-valet.io/v1alpha1
kind: NodeAssignmentGroup
metadata:
  name: teams
spec:
  targetLabels:
    node-role.kubernetes.io/worker: ""
  # Highest first: of two pools that both want a free node, the upper one gets it.
  assignments:
    - name: web
      mode: LabelAndTaint
      numDesired: 2
      maxDesired: 6
      elastic: {idleSeconds: 600}
      releaseNodes: Idle
    - name: data
      mode: LabelAndTaint
      numDesired: 1
      maxDesired: 6
      elastic: {idleSeconds: 600}
      releaseNodes: Idle
    # The batch has nothing by day. It gives a node back soon after its last job, so that the teams can grow again.
    # If a team falls below its guarantee and no node is free, a job has an hour to finish before its node changes pool.
    - name: batch
      mode: LabelAndTaint
      maxDesired: 20
      elastic: {idleSeconds: 10}
      releaseNodes: Idle
      releaseTimeoutSeconds: 3600
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: teams
spec:
  enforced: true
  namespaceSelector:
    matchExpressions:
      - {key: team, operator: Exists}
  scheduling:
    pools:
      - {group: teams, assignmentFromNamespaceLabel: team}

# Sets two workers aside for jobs, and sends the pods labelled workload=job there.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: NodeAssignmentGroup
metadata:
  name: workloads
spec:
  targetLabels:
    node-role.kubernetes.io/worker: ""
  assignments:
    - name: jobs
      mode: LabelAndTaint
      numDesired: 2
      spreadBy: topology.kubernetes.io/zone
  defaultAssignment:
    name: services
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: jobs
spec:
  targetLabels:
    workload: job
  scheduling:
    pools:
      - group: workloads
        assignments: [jobs]
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: web
spec:
  targetLabels:
    app: web
  scheduling:
    pools:
      - group: workloads
        assignments: [services]
        placement: Prefer

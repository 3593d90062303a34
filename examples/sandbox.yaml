# Runs the images that customers upload under gVisor, on the nodes that have it.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: gvisor
handler: runsc
scheduling:
  nodeSelector:
    example.com/gvisor: "true"
---
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: sandbox
spec:
  # A pod that names another RuntimeClass is refused.
  enforced: true
  targetImages: [registry.example.com/customers/*]
  scheduling:
    runtimeClassName: gvisor

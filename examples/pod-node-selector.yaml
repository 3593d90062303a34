# In place of the PodNodeSelector admission plugin. Where a namespace had the annotation
#   scheduler.alpha.kubernetes.io/node-selector: env=prod
# give it the label node-env=prod. As with the plugin, a pod that asks for another value is refused.
apiVersion: assignments.kube-valet.io/v1alpha1
kind: ClusterPodAssignmentRule
metadata:
  name: pod-node-selector
spec:
  enforced: true
  onConflict: Deny
  namespaceSelector:
    matchExpressions:
      - {key: node-env, operator: Exists}
  scheduling:
    nodeSelectorFromNamespace:
      env: node-env

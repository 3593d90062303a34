apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/@NODE@/containerd.sock
podLogsDir: /var/log/@NODE@
healthzPort: 0
volumePluginDir: "@WORK@/volume-plugins"
# The node's network is private to the test, so `kubectl logs` needs no client certificate.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# The machine is borrowed: its control groups, swap, resolver and free disk are not the kubelet's business.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
makeIPTablesUtilChains: false
evictionHard: {memory.available: 10Mi, nodefs.available: 10Mi, imagefs.available: 10Mi}
imageGCHighThresholdPercent: 100

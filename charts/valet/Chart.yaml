apiVersion: v2
name: valet
description: Keeps nodes in pools, and sends new pods to the right ones
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
keywords: [scheduling, node-pools, affinity, admission-webhook]
annotations:
  artifacthub.io/license: Apache-2.0

apiVersion: v2
name: kube-valet
description: >-
  Stands in for kube-valet's chart in migration.rs. It has that chart's object names, and its CRDs among the templates,
  but in API versions that Kubernetes still serves.
version: 0.0.0

apiVersion: v2
name: ebbtide
description: Drains Kubernetes nodes quickly, with no outage and a full history
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"

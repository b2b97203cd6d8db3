apiVersion: v2
name: headrace
description: A Kubernetes operator and MongoDB engine for business processes
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [workflow, business-process, operator, mongodb]

apiVersion: v2
name: clustergroup
description: A cluster group's namespaces, subscriptions, projects and Argo CD Applications
version: 0.1.0

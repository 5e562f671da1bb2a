apiVersion: v2
name: dynamic-objects
description: A ConfigMap for each tenant of the service that an Application names
version: 1.0.0

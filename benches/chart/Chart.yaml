apiVersion: v2
name: shop
description: A chart in the manner of large public ones, on which `.ci/train` runs the program.
version: 1.4.2
appVersion: 2.4.1
kubeVersion: ">=1.25.0-0"
annotations:
  category: Training
dependencies:
  - name: helpers
    version: 1.x.x
    tags: [helpers]

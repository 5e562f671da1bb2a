# A golden file of `pattern test`, format 1. Change it with `pattern test --update`.
---
# Source: clustergroup/templates/namespaces.yaml.j2
apiVersion: v1
kind: Namespace
metadata:
  labels:
    argocd.argoproj.io/managed-by: argocd
  name: shop
---
# Source: clustergroup/templates/projects.yaml.j2
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: shop
  namespace: argocd
spec:
  clusterResourceWhitelist:
    - group: '*'
      kind: '*'
  description: Pattern shop
  destinations:
    - namespace: '*'
      server: '*'
  namespaceResourceWhitelist:
    - group: '*'
      kind: '*'
  sourceRepos:
    - '*'
---
# Source: clustergroup/templates/applications.yaml.j2
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  finalizers:
    - resources-finalizer.argocd.argoproj.io/foreground
  labels:
    validatedpatterns.io/pattern: shop
  name: site-config
  namespace: argocd
spec:
  destination:
    namespace: shop
    server: https://kubernetes.default.svc
  project: shop
  source:
    path: charts/site-config
    plugin:
      name: pattern
      parameters:
        - name: cluster
          string: hub
        - name: app
          string: site-config
    repoURL: https://git.example.com/shop
    targetRevision: HEAD
  syncPolicy:
    automated: {}
    retry:
      limit: 20
---
# Source: clustergroup/templates/applications.yaml.j2
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  finalizers:
    - resources-finalizer.argocd.argoproj.io/foreground
  labels:
    validatedpatterns.io/pattern: shop
  name: storefront
  namespace: argocd
spec:
  destination:
    namespace: shop
    server: https://kubernetes.default.svc
  project: shop
  source:
    path: charts/storefront
    plugin:
      name: pattern
      parameters:
        - name: cluster
          string: hub
        - name: app
          string: storefront
    repoURL: https://git.example.com/shop
    targetRevision: HEAD
  syncPolicy:
    automated: {}
    retry:
      limit: 20

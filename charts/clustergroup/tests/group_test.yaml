# The Applications need a cluster's facts, so the golden files of the fleet test them.
suite: the objects of a cluster group
excludeTemplates:
  - applications.yaml.j2
release:
  namespace: argocd
set:
  global.pattern: shop
  pattern.root:
    emitsApplications: true
    emitsClusterObjects: true
    namePrefix: ""
    servedClusters: []
tests:
  - it: takes namespaces as names or as maps, and leaves out a disabled one
    template: namespaces.yaml.j2
    set:
      clusterGroup.namespaces:
        - plain
        - labelled: {labels: {tier: 1}, annotations: {owner: till}}
        - unwanted: {disabled: true}
    asserts:
      - hasDocuments:
          count: 2
      - documentIndex: 1
        equal:
          path: metadata
          value:
            name: labelled
            labels: {argocd.argoproj.io/managed-by: argocd, tier: "1"}
            annotations: {owner: till}

  - it: adds an operator group only on request
    template: namespaces.yaml.j2
    set:
      clusterGroup.namespaces: {operators: {operatorGroup: true}}
    documentSelector: {path: kind, value: OperatorGroup}
    asserts:
      - equal:
          path: spec.targetNamespaces
          value: [operators]

  - it: leaves the default project to Argo CD
    template: projects.yaml.j2
    set:
      clusterGroup.argoProjects: [default, till]
    asserts:
      - containsDocument: {apiVersion: argoproj.io/v1alpha1, kind: AppProject, name: till, namespace: argocd}

  - it: subscribes once in each namespace
    template: subscriptions.yaml.j2
    set:
      clusterGroup.subscriptions:
        logging: {namespaces: [east, west], channel: 6.1, csv: logging.v6.1.0}
    asserts:
      - hasDocuments:
          count: 2
      - isSubset:
          path: spec
          content: {channel: "6.1", startingCSV: logging.v6.1.0, installPlanApproval: Automatic}

  - it: refuses a subscription with several channels
    template: subscriptions.yaml.j2
    set:
      clusterGroup.subscriptions:
        logging: {channels: [a, b]}
    asserts:
      - failedTemplate:
          errorPattern: does not support `channels`

  - it: renders the configuration of a plugin
    template: plugins.yaml.j2
    set:
      clusterGroup.argoCD.configManagementPlugins:
        - name: helper
          pluginConfig: "name: {{ .Release.Namespace }}"
    asserts:
      - equal:
          path: data["plugin.yaml"]
          value: "name: argocd"

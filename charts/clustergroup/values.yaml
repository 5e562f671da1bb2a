global:
  options:
    # Automatic, Manual, or an Application's whole `syncPolicy`. An application may have its own.
    syncPolicy: Automatic
    installPlanApproval: Automatic
    applicationRetryLimit: 20

# `namespaces`, `subscriptions`, `argoProjects`, `applications` and `argoCD.configManagementPlugins` are each a map or
# a list, so they have no default here. An entry with `disabled: true` is left out.
clusterGroup:
  sharedValueFiles: []
  argoCD: {}

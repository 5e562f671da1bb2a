# A small Validated Pattern for docs/adopt-validated-pattern.md. It has the groups of multicloud-gitops and one
# application of the same name, so that the page's commands print the same here with no download.
global:
  pattern: multicloud-gitops
main:
  clusterGroupName: hub

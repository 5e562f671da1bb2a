# One source for each case. Its `files` lie in a folder of the case's name, and `path` starts there. `references` are the
# `ref` names of further sources. `refusal` is what our message must hold where Argo CD reports an error.
_chart: &chart
  Chart.yaml: "{apiVersion: v2, name: echo, version: 1.0.0}"
  templates/echo.yaml: "{apiVersion: example.com/v1, kind: Echo, metadata: {name: {{ .Release.Name }} }, spec: {{ toJson .Values }} }"
_kustomization: &kustomization
  app/kustomization.yaml: "resources: [map.yaml]"
  app/map.yaml: "{apiVersion: v1, kind: ConfigMap, metadata: {name: map}}"
  parts/blue/kustomization.yaml: "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, nameSuffix: -blue}"
  parts/red/kustomization.yaml: "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, nameSuffix: -red}"
_jobs: &jobs
  job.yaml: "{apiVersion: v1, kind: Job, metadata: {name: top}}"
  team/job.yaml: "{apiVersion: v1, kind: Job, metadata: {name: shallow}}"
  team/night/job.yaml: "{apiVersion: v1, kind: Job, metadata: {name: deep}}"
_layers: &layers
  <<: *chart
  env/a.yml: "{a: 1, last: a}"
  env/b.yaml: "{b: 1, last: b}"
  env/c.yml: "{c: 1, last: c}"
  more/a.yaml: "{more: 1, last: more}"

# Override files
override-keys-in-any-case:
  files:
    <<: *chart
    .argocd-source-app.yaml: "Helm: {releasename: other, PARAMETERS: [{Name: tag, value: '20260101', forcestring: true}]}"
override-two-spellings:
  source: {helm: {releaseName: own, parameters: [{name: a, value: own}]}}
  files:
    <<: *chart
    .argocd-source.yaml: "helm: {ReleaseName: upper, parameters: [{name: a, value: exact, VALUE: upper}], releasename: lower}"
override-upper-case-loses:
  source: {helm: {releaseName: own}}
  files: {<<: *chart, .argocd-source.yaml: "helm: {ReleaseName: upper}"}
override-null-removes-nothing:
  source: {helm: {releaseName: own, parameters: [{name: a, value: own}], valuesObject: {gone: 1, kept: 2}}}
  files: {<<: *chart, .argocd-source.yaml: "helm: {releaseName: null, parameters: null, valuesObject: {gone: null, added: 3}}"}
override-null-block:
  source: {helm: {releaseName: own}}
  files: {<<: *chart, .argocd-source.yaml: "helm: null"}
override-item-keeps-fields:
  source: {helm: {parameters: [{name: a, value: "1", forceString: true}, {name: b, value: "2"}, {name: gone, value: "3"}]}}
  files: {<<: *chart, .argocd-source.yaml: "helm: {parameters: [{name: c, value: '4'}, {name: d}]}"}
override-both-files:
  files:
    <<: *chart
    .argocd-source.yaml: "helm: {releaseName: shared, parameters: [{name: a, value: '1', forceString: true}]}"
    .argocd-source-app.yaml: "helm: {parameters: [{name: b, value: '2'}]}"
override-unknown-key:
  files: {<<: *chart, .argocd-source.yaml: "{helm: {releaseName: other, colour: 1}, path: elsewhere, size: 2}"}
override-number-for-text:
  refusal: helm.parameters[0].value
  files: {<<: *chart, .argocd-source.yaml: "helm: {parameters: [{name: a, value: 1}]}"}
override-wrong-type-of-unused-field:
  refusal: targetRevision
  files: {<<: *chart, .argocd-source.yaml: "targetRevision: 1.2"}
override-without-content:
  refusal: .argocd-source.yaml
  files: {<<: *chart, .argocd-source.yaml: "# to be filled in\n"}
override-empty-map:
  files: {<<: *chart, .argocd-source.yaml: "{}"}
override-list:
  refusal: .argocd-source.yaml
  files: {<<: *chart, .argocd-source.yaml: "- helm: {}"}
override-second-tool:
  refusal: multiple application sources
  source: {helm: {releaseName: own}}
  files: {<<: *chart, .argocd-source.yaml: "Kustomize: {}"}
override-helm-version:
  refusal: v2
  files: {<<: *chart, .argocd-source.yaml: "helm: {version: v2}"}
override-kustomize:
  path: app
  source: {kustomize: {commonLabels: {kept: a}, replicas: []}}
  files: {<<: *kustomization, app/.argocd-source.yaml: "kustomize: {nameprefix: p-, commonLabels: {kept: null, added: b}}"}

# Value files
values-braces:
  source: {helm: {valueFiles: ["env/*.{yml,yaml}"]}}
  files: *layers
values-braces-of-folders:
  source: {helm: {valueFiles: ["{more,env}/*"]}}
  files: *layers
values-braces-across-folders:
  source: {helm: {valueFiles: ["{more/*,env/{c,b}.*}"]}}
  files: *layers
values-braces-alone-are-no-glob:
  source: {helm: {valueFiles: ["env/{a,c}.yml"], ignoreMissingValueFiles: true}}
  files: *layers
values-empty-alternative:
  source: {helm: {valueFiles: ["env/*.y{,a}ml"]}}
  files: *layers
values-empty-last-alternative:
  source: {helm: {valueFiles: ["env/*.y{a,}ml"]}}
  files: *layers
values-negated-class:
  source: {helm: {valueFiles: ["env/[!c].*"]}}
  files: *layers
values-open-brace:
  refusal: pattern
  source: {helm: {valueFiles: ["env/*.{yml"], ignoreMissingValueFiles: true}}
  files: *layers
values-glob-meets-a-folder:
  refusal: is a folder
  source: {helm: {valueFiles: ["env/*"]}}
  files: {<<: *layers, env/old/a.yaml: "old: 1"}
values-two-stars:
  source: {helm: {valueFiles: ["env/**/*.y*ml"]}}
  files: {<<: *layers, env/a/z.yaml: "{z: 1, last: z}"}
values-end-in-two-stars:
  refusal: is a folder
  source: {helm: {valueFiles: ["env/**"]}}
  files: *layers
values-two-stars-and-braces:
  source: {helm: {valueFiles: ["env/**/*.{yml,yaml}"]}}
  files: {<<: *layers, env/a/z.yaml: "{z: 1, last: z}"}
values-two-stars-and-braces-in-a-late-folder:
  source: {helm: {valueFiles: ["env/**/*.{yml,yaml}"]}}
  files: {<<: *layers, env/z/a.yaml: "{z: 1, last: z}"}
values-braces-before-two-stars:
  source: {helm: {valueFiles: ["{env,nothing}/**/*.y*ml"]}}
  files: {<<: *layers, env/a/z.yaml: "{z: 1, last: z}"}
values-unknown-reference:
  refusal: $setings
  references: [settings]
  source: {helm: {valueFiles: [$setings/a.yaml], ignoreMissingValueFiles: true}}
  files: *chart
values-variable-beside-references:
  refusal: $ARGOCD_APP_NAME
  references: [settings]
  source: {helm: {valueFiles: [$ARGOCD_APP_NAME.yaml]}}
  files: {<<: *chart, app.yaml: "a: 1"}
values-variable-alone:
  source: {helm: {valueFiles: [$ARGOCD_APP_NAME.yaml]}}
  files: {<<: *chart, app.yaml: "a: 1"}
file-parameter-unknown-reference:
  refusal: $setings
  references: [settings]
  source: {helm: {fileParameters: [{name: a, path: $setings/file-parameter-unknown-reference/Chart.yaml}]}}
  files: *chart
kube-version-of-one-number:
  refusal: kubeVersion
  source: {helm: {kubeVersion: "1"}}
  files: *chart
kube-version-that-is-none:
  refusal: kubeVersion
  source: {helm: {kubeVersion: latest}}
  files: *chart

# Kustomize
components-glob:
  path: app
  source: {kustomize: {components: ["../parts/*"]}}
  files: *kustomization
components-glob-is-missing:
  path: app
  source: {kustomize: {components: ["../parts/*"], ignoreMissingComponents: true}}
  files: *kustomization
components-glob-without-match:
  refusal: nothing-*
  path: app
  source: {kustomize: {components: ["../parts/nothing-*"]}}
  files: *kustomization
components-listed-already:
  path: app
  source: {kustomize: {components: ["../parts/*"]}}
  files: {<<: *kustomization, app/kustomization.yaml: "{resources: [map.yaml], components: [../parts/red]}"}

# Directories
include-two-stars:
  source: {directory: {recurse: true, include: "team/**/job.yaml"}}
  files: *jobs
include-two-stars-in-braces:
  source: {directory: {recurse: true, include: "{team/**/job.yaml,nothing}"}}
  files: *jobs
include-two-stars-with-shared-end:
  source: {directory: {recurse: true, include: "{team/**/job.yaml,other/**/job.yaml}"}}
  files: *jobs
include-two-stars-and-one:
  source: {directory: {recurse: true, include: "team/**/*.yaml"}}
  files: *jobs
include-bad-pattern:
  source: {directory: {include: "[a-z0-9]*"}}
  files: *jobs
exclude-bad-pattern:
  source: {directory: {exclude: "[a-z0-9]*"}}
  files: *jobs
windows-1252:
  files: {a.yaml: "# caf\xe9\n{apiVersion: v1, kind: A, metadata: {name: a}, data: {drink: caf\xe9 cr\xe8me}}"}
annotation-number:
  refusal: argocd.argoproj.io/sync-wave
  files: {a.yaml: "{apiVersion: v1, kind: A, metadata: {name: a, annotations: {argocd.argoproj.io/sync-wave: 4}}}"}
annotation-null:
  refusal: owner
  files: {a.yaml: "{apiVersion: v1, kind: A, metadata: {name: a, annotations: {owner: null}}}"}
annotation-in-a-list:
  refusal: scrape
  files: {a.yaml: "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: A, metadata: {name: a, annotations: {scrape: true}}}]}"}
annotation-of-a-chart:
  refusal: port
  files: {<<: *chart, templates/a.yaml: "{apiVersion: v1, kind: A, metadata: {name: a, annotations: {port: 80}}}"}
annotations-as-a-list:
  refusal: annotations
  files: {a.yaml: "{apiVersion: v1, kind: A, metadata: {name: a, annotations: [a]}}"}
annotation-of-a-crd:
  files: {a.yaml: "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a, annotations: {wave: 4}}}"}
label-number:
  files: {a.yaml: "{apiVersion: v1, kind: A, metadata: {name: a, labels: {size: 4}}}"}

# Jsonnet
jsonnet-yaml:
  files:
    main.jsonnet: |
      local sample = {lines: 'up\nor down', ended: 'a\nb\n', list: [[], [1, {a: 'x\ny'}], {}, {b: [2]}], 'no': 1.5, '': '', 'a b': null};
      {apiVersion: 'v1', kind: 'A', metadata: {name: 'a'}, got: [
        std.manifestYamlDoc(sample), std.manifestYamlDoc(sample, true, false), std.manifestYamlDoc('a\nb'),
        std.manifestYamlStream([sample, 'a\nb']), std.manifestYamlStream([]), std.manifestYamlStream([[1]], c_document_end=false),
        std.manifestYamlStream([sample], indent_array_in_object=true, quote_keys=false),
      ]}

# The `spec` of one ApplicationSet for each case. `template.spec` and `repoURL` get defaults; `refusal` is what our
# message must hold where Argo CD reports an error.
list:
  generators:
    - list: {elements: [{name: a, values: {size: s}}, {name: b, other: x}]}
  template:
    metadata:
      name: "list-{{name}}"
      namespace: ignored
      labels: {"{{ name }}": key}
      annotations: {size: "{{values.size}}", unknown: "{{ nothing }} {{}} {{name}}{{name}}", open: "{{ name"}
list-empty-element:
  generators: [{list: {elements: [{}]}}]
  template: {metadata: {name: empty-element, annotations: {a: "{{b}}"}}}
list-yaml:
  generators: [{list: {elements: [], elementsYaml: "[{name: a, count: 3}]"}}]
  syncPolicy: {preserveResourcesOnDeletion: true}
  template: {metadata: {name: "yaml-{{name}}", annotations: {count: "{{count}}"}}}
list-number:
  refusal: must be a string
  generators: [{list: {elements: [{name: a, count: 3}]}}]
  template: {metadata: {name: "number-{{name}}"}}
go-types:
  goTemplate: true
  generators:
    - list: {elements: [{name: a, big: 12345678, list: [1, x], map: {k: v}, text: "My App_1.x"}]}
  template:
    metadata:
      name: "go-{{ .name }}"
      finalizers: [example.com/own]
      annotations:
        printed: "{{ .big }} {{ .list }} {{ .map }} {{ typeOf .big }}"
        missing: "{{ .absent }} {{ .absent.below }} {{ index .map \"x\" }} {{ dig \"x\" \"fallback\" . }}"
        names: "{{ normalize .text }} {{ slugify .text }} {{ slugify 7 .text }} {{ slugify 8 false .text }} {{ slugify 1 .text }}"
        yaml: "{{ toYaml .map }} {{ (fromYaml \"a: 1\").a }} {{ fromYamlArray \"[1]\" }} {{ fromJson \"[2]\" }} {{ fromJson \"x\" }}"
    spec:
      source:
        helm: {valuesObject: {"{{ .name }}": {size: 3, name: "{{ .name | upper }}", dropped: null, items: ["{{ .name }}", true]}}}
go-missing-key:
  refusal: absent
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators: [{list: {elements: [{name: a}]}}]
  template: {metadata: {name: "strict-{{ .absent }}"}}
go-no-helm-functions:
  refusal: no function `required`
  goTemplate: true
  generators: [{list: {elements: [{name: a}]}}]
  template: {metadata: {name: "{{ required \"x\" .name }}"}}
twins:
  refusal: two of its Applications
  generators: [{list: {elements: [{name: a}, {name: b}]}}]
  template: {metadata: {name: twin}}
own-template:
  generators:
    - list:
        elements: [{name: a}]
        template:
          metadata: {labels: {own: "yes", both: own}}
          spec: {project: "", destination: {namespace: own}, source: {repoURL: "", helm: {valueFiles: [own.yaml], valuesObject: {a: 1}}}}
  template:
    metadata: {name: "own-{{name}}", labels: {shared: "yes", both: shared}}
    spec: {source: {helm: {releaseName: shared, valueFiles: [shared.yaml], valuesObject: {b: 2}}}}
selector:
  goTemplate: true
  generators:
    - list: {elements: [{name: a, deep: {tier: 1}}, {name: b, deep: {tier: 2}}, {name: c, deep: {tier: 1}, skip: true}]}
      selector: {matchLabels: {deep.tier: "1"}, matchExpressions: [{key: skip, operator: DoesNotExist}]}
  template: {metadata: {name: "selected-{{ .name }}"}}
patch:
  goTemplate: true
  generators: [{list: {elements: [{name: a, auto: true}, {name: b, auto: false}]}}]
  template:
    metadata: {name: "patched-{{ .name }}", labels: {gone: a, kept: b}}
    spec: {source: {helm: {valueFiles: [a.yaml], releaseName: kept}}}
  templatePatch: |
    {{- if .auto }}
    metadata: {labels: {gone: null}, finalizers: [example.com/added]}
    spec:
      project: ignored
      source: {helm: {valueFiles: [b.yaml]}}
      syncPolicy: {automated: {prune: true}}
    {{- end }}
directories:
  generators:
    - git: {revision: HEAD, directories: [{path: apps/*}, {path: apps/*/*}, {path: apps/web, exclude: true}], values: {v: "{{path.basename}}!"}}
  template:
    metadata:
      name: "dir-{{path.basenameNormalized}}"
      annotations: {all: "{{path}} {{path[0]}} {{path[2]}} {{path.basename}} {{values.v}}"}
directories-go:
  goTemplate: true
  generators: [{git: {revision: HEAD, pathParamPrefix: app, directories: [{path: "apps/[aw]*"}], values: {v: x}}}]
  template: {metadata: {name: "godir-{{ .app.path.basename }}", annotations: {all: "{{ toJson . }} {{ typeOf .app.path.segments }} {{ typeOf .values }}"}}}
files:
  generators: [{git: {revision: HEAD, files: [{path: config/*.json}]}}]
  template:
    metadata:
      name: "file-{{name}}"
      annotations: {all: "{{size}} {{true}} {{ratio}} {{none}} {{tags.1.b}} {{cluster.tier}} {{flag}} {{path}} {{path.filename}}"}
files-go:
  goTemplate: true
  generators: [{git: {revision: HEAD, files: [{path: lists}, {path: "./config/**/config.json"}, {path: config/us/*, exclude: true}]}}]
  template: {metadata: {name: "gofile-{{ default \"none\" .name }}", annotations: {all: "{{ toJson . }}"}}}
clusters:
  generators: [{clusters: {values: {v: "{{name}}-{{metadata.labels.env}}"}}}]
  template: {metadata: {name: "cluster-{{nameNormalized}}", annotations: {all: "{{server}} {{project}} {{metadata.annotations.owner}} {{values.v}}"}}}
clusters-go:
  goTemplate: true
  generators: [{clusters: {selector: {matchExpressions: [{key: env, operator: In, values: [prod, dev]}]}}}]
  template: {metadata: {name: "gocluster-{{ .name }}", annotations: {all: "{{ toJson . }} [{{ index .metadata.labels \"region\" }}]"}}}
clusters-flat:
  goTemplate: true
  generators: [{clusters: {flatList: true, selector: {matchLabels: {env: prod}}, values: {a: b}}}]
  template: {metadata: {name: flat, annotations: {all: "{{ toJson . }}"}}}
matrix:
  generators:
    - matrix:
        generators:
          - list: {elements: [{env: prod}, {env: dev}]}
          - clusters: {selector: {matchLabels: {env: "{{env}}"}}, values: {v: "{{name}} {{other}}"}}
  template: {metadata: {name: "matrix-{{env}}-{{name}}", annotations: {v: "{{values.v}}"}}}
matrix-conflict:
  refusal: both generators
  generators: [{matrix: {generators: [{list: {elements: [{a: x}]}}, {list: {elements: [{a: z}]}}]}}]
  template: {metadata: {name: "conflict-{{a}}"}}
matrix-go:
  goTemplate: true
  generators:
    - matrix:
        generators:
          - list: {elements: [{name: first, blank: "", deep: {a: 1, both: first}, items: [{id: p}, {id: q}]}]}
          - matrix:
              generators:
                - list: {elements: [], elementsYaml: "{{ toJson .items }}"}
                - list: {elements: [{name: second, blank: set, deep: {b: 2, both: second}, from: "{{ .name }}"}]}
  template: {metadata: {name: "gomatrix-{{ .id }}", annotations: {all: "{{ toJson . }}"}}}
merge:
  generators:
    - merge:
        mergeKeys: [server]
        generators:
          - clusters: {values: {size: small}}
          - clusters: {selector: {matchLabels: {env: prod}}, values: {size: large}}
          - list: {elements: [{server: "https://us.example.com", values.size: tiny}, {server: nowhere}]}
  template: {metadata: {name: "merge-{{name}}", annotations: {size: "{{values.size}}"}}}
merge-go:
  goTemplate: true
  generators:
    - merge:
        mergeKeys: [name]
        generators:
          - list: {elements: [{name: a, deep: {kept: 1, set: 1}, list: [1], flag: true}, {name: b}]}
          - list: {elements: [{name: a, deep: {set: 2}, list: [], flag: false}]}
  template: {metadata: {name: "gomerge-{{ .name }}", annotations: {all: "{{ toJson . }}"}}}
merge-twins:
  refusal: merge keys
  generators: [{merge: {mergeKeys: [a], generators: [{list: {elements: [{a: x}, {a: x}]}}, {list: {elements: []}}]}}]
  template: {metadata: {name: "twins-{{a}}"}}
merge-into-a-shared-map:
  goTemplate: true
  generators:
    - merge:
        mergeKeys: [site]
        generators:
          - matrix: {generators: [{list: {elements: [{options: {debug: "no"}}]}}, {list: {elements: [{site: oslo}, {site: rome}]}}]}
          - list: {elements: [{site: oslo, options: {debug: verbose}}]}
  template: {metadata: {name: "shared-{{ .site }}", annotations: {debug: "{{ .options.debug }}"}}}
merge-list-values-under-strings:
  goTemplate: true
  generators:
    - merge:
        mergeKeys: [name]
        generators:
          - list: {elements: [{name: in-cluster, values: {tag: old, kept: a}}]}
          - clusters: {values: {tag: new}}
  template: {metadata: {name: under-strings, annotations: {all: "{{ toJson .values }}"}}}
empty-generator:
  generators: [{}, {list: {elements: [{name: a}]}}]
  template: {metadata: {name: "after-empty-{{name}}"}}
empty-generator-in-a-matrix:
  refusal: one generator
  generators: [{matrix: {generators: [{}, {list: {elements: [{name: a}]}}]}}]
  template: {metadata: {name: "inner-empty-{{name}}"}}
label-value:
  refusal: fix/login
  generators: [{list: {elements: [{branch: fix/login}]}}]
  template: {metadata: {name: label-value, labels: {branch: "{{branch}}"}}}
label-key:
  refusal: a b
  generators: [{list: {elements: [{key: a b}]}}]
  template: {metadata: {name: label-key, labels: {"{{key}}": a}}}
annotation-key:
  refusal: a/b/c
  generators: [{list: {elements: [{key: a/b/c}]}}]
  template: {metadata: {name: annotation-key, annotations: {"{{key}}": a}}}
annotation-key-in-capitals:
  generators: [{list: {elements: [{key: Example.com/Owner}]}}]
  template: {metadata: {name: annotation-capitals, annotations: {"{{key}}": a}}}
finalizer-name:
  refusal: a b
  generators: [{list: {elements: [{key: a b}]}}]
  template: {metadata: {name: finalizer-name, finalizers: ["{{key}}"]}}
patch-both-destinations:
  refusal: both a `name` and a `server`
  goTemplate: true
  generators: [{list: {elements: [{name: a}]}}]
  template: {metadata: {name: both-destinations}}
  templatePatch: "spec: {destination: {name: in-cluster}}"
patch-nested-values:
  refusal: valuesObject.cache
  goTemplate: true
  generators: [{list: {elements: [{name: a}]}}]
  template: {metadata: {name: nested-values}, spec: {source: {helm: {valuesObject: {cache: {size: 1}}}}}}
  templatePatch: "spec: {source: {helm: {valuesObject: {cache: {ttl: 2}}}}}"
patch-list-in-values:
  refusal: valuesObject.hosts
  goTemplate: true
  generators: [{list: {elements: [{name: a}]}}]
  template: {metadata: {name: list-in-values}, spec: {source: {helm: {valuesObject: {hosts: [a]}}}}}
  templatePatch: "spec: {source: {helm: {valuesObject: {hosts: [b]}}}}"
patch-flat-values:
  goTemplate: true
  generators: [{list: {elements: [{name: a}]}}]
  template: {metadata: {name: flat-values}, spec: {source: {helm: {valuesObject: {size: 1, cache: {a: 1}, gone: 1, shape: [1]}}}}}
  templatePatch: "spec: {source: {helm: {valuesObject: {size: 2, added: {b: 1, none: null}, gone: null, shape: {c: 1}}}}}"
patch-keys-in-any-case:
  goTemplate: true
  generators: [{list: {elements: [{name: a}]}}]
  template: {metadata: {name: any-case}, spec: {source: {helm: {releaseName: own}}}}
  templatePatch: |
    spec:
      syncpolicy: {Automated: {selfheal: true}}
      source: {targetrevision: next, unknown: 1, helm: {ReleaseName: loses, parameters: [{name: a, value: b, forcestring: true}]}}
patch-wrong-type:
  refusal: spec.source.targetRevision
  goTemplate: true
  generators: [{list: {elements: [{version: "1.2"}]}}]
  template: {metadata: {name: wrong-type}}
  templatePatch: "spec: {source: {targetRevision: {{ .version }} }}"
patch-label-number:
  refusal: metadata.labels.size
  goTemplate: true
  generators: [{list: {elements: [{name: a}]}}]
  template: {metadata: {name: label-number}}
  templatePatch: "metadata: {labels: {size: 3}}"

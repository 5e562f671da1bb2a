//! The properties on seeded input.

use proptest::prelude::*;

use crate::model::seeded::{config, soup};

const YAML: &str = "a¦b: ¦c:¦\n¦\n  ¦\n ¦ ¦\t¦- ¦? ¦: ¦[¦]¦{¦}¦, ¦'¦\"¦\\¦|¦>¦-¦+¦2¦ #¦&x ¦*x¦!!str ¦!t ¦<<: ¦---¦...¦\
    %YAML 1.1¦\r\n¦é¦\u{2028}";
const TEXT: &str = " ¦\n¦\r¦\t¦a¦é¦😀¦-¦:¦: ¦ #¦?¦'¦\"¦\\¦|¦>¦[¦}¦,¦&¦*¦!¦%¦@¦---¦...¦~¦no¦null¦<<¦=¦0¦1¦.¦e3¦0x¦_¦\
    2020-01-02¦\0¦\u{85}¦\u{2028}¦\u{feff}¦\u{fdd0}¦{{ v }}";
const ACTION: &str = " ¦ ¦ ¦.¦.a¦.b¦.list¦$¦$x¦ := ¦ = ¦,¦(¦)¦ | ¦\"t\"¦`r`¦'c'¦\"¦1¦-2¦0x1p3¦1e99¦nil¦true¦if ¦else¦end¦\
    range ¦with ¦define ¦template ¦block ¦break¦/*¦*/¦-¦and ¦index ¦printf \"%5.2v\" ¦include ¦tpl ¦toYaml ¦}}{{¦}}é{{¦\n";
const SET: &str = "a¦b¦list¦.¦,¦=¦[¦]¦[0]¦[2]¦[-1]¦{¦}¦\\¦null¦1¦é¦\"¦ ";
const RANGE: &str = "1¦0¦1.2¦1.2.3¦.¦x¦*¦v¦-rc.1¦+b¦ ¦,¦ - ¦||¦^¦~¦>¦<¦=¦!=¦99999999999999999999";
const JSON_PATCH: &str = "/spec¦/replicas¦/template/spec/containers¦/0¦/-¦/9¦/args¦/metadata¦/name¦/¦~1";
const JINJA: &str = "{{ values.a }}¦{{ values.list ~ true }}¦{{ ¦ }}¦{% ¦ %}¦{#¦{% macro m() %}¦{% endmacro %}¦{{ m() }}¦\
    {% set x %}¦{% endset %}¦{% filter trim %}¦{% endfilter %}¦{% raw %}¦{% endraw %}¦set a.b = ¦ ~ ¦(¦)¦k: ¦- ¦\n¦  ¦\"¦'¦\\¦|¦[¦#¦é";
const KUSTOMIZATION: &str = "namePrefix: a-\n¦namespace: b\n¦commonLabels: {c: d}\n¦images: [{name: a, newTag: '2'}]\n¦\
    configMapGenerator: [{name: a, literals: [b=c], behavior: merge}]\n¦replicas: [{name: a, count: 2}]\n¦components: [.]\n¦\
    patches: [{target: {name: a}, patch: '[{op: remove, path: /data}]'}]\n¦helmGlobals: {chartHome: .}\nhelmCharts: [{name: echo}]\n¦\
    replacements: [{sourceValue: '', targets: [{select: {}, fieldPaths: [data.e], options: {create: true}}]}]\n";
const RELEASE: &str = ", namespace: b¦, values: [{a: 1}]¦, values: [apps/*/config.json]¦, needs: [a]¦, installed: false¦\
    , set: [{name: 'a[1]', value: b}]¦, labels: {a: '{{ .Environment.Name }}'}¦, inherit: [{template: a}]¦, version: {{ 1.10 }}";
const GENERATOR: &str = "{list: {elements: [{name: a}, {name: b, values: {c: d}}]}},¦{clusters: {values: {c: '{{name}}'}}},¦{},¦\
    {git: {files: [{path: 'apps/**'}]}},¦{git: {directories: [{path: 'apps/*'}]}},";
const JSONNET: &str = "1¦'a'¦[¦]¦{a: ¦}¦(¦)¦ + ¦ * ¦!¦.a¦, ¦self¦$¦local a = 1; ¦import 'lib.libsonnet'¦importstr 'main.jsonnet'¦\
    std.manifestYamlDoc(¦std.parseYaml(¦/*¦*/¦|||\n a\n|||";

fn text_of(pieces: &str, most: usize) -> impl Strategy<Value = String> + use<> {
    soup(pieces.split('¦').map(|piece| &*piece.to_owned().leak()).collect::<Vec<_>>().leak(), most)
}

proptest! {
    #![proptest_config(config(1000))]

    #[test]
    fn yaml(text in text_of(YAML, 16)) {
        super::yaml(text.as_bytes());
    }

    #[test]
    fn go_template(action in text_of(ACTION, 8), ends in 0..2usize) {
        super::go_template(format!("a{{{{{action}}}}}b{}", "{{ end }}".repeat(ends)).as_bytes());
    }

    #[test]
    fn set(line in text_of(SET, 10)) {
        super::set(&line);
    }

    #[test]
    fn version_range(text in text_of(RANGE, 6)) {
        super::version_range(&text);
    }

    #[test]
    fn json_patch(op in "add|remove|replace|move|copy|test", path in text_of(JSON_PATCH, 4), from in text_of(JSON_PATCH, 2)) {
        super::patch(format!("- {{op: {op}, path: '{path}', from: '{from}', value: [x]}}").as_bytes());
    }
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn jinja(text in text_of(JINJA, 8)) {
        super::jinja(text.as_bytes());
    }

    #[test]
    fn jinja_guard(text in text_of(TEXT, 4)) {
        super::jinja_guard(&text);
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn kustomize(fields in text_of(KUSTOMIZATION, 4)) {
        let object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: b}}";
        super::kustomize(format!("resources: [a.yaml]\n{fields}-- a.yaml --\n{object}").as_bytes());
    }

    #[test]
    fn helmfile(fields in text_of(RELEASE, 3)) {
        super::helmfile(format!("releases: [{{name: a, chart: ./echo{fields}}}]").as_bytes());
    }

    #[test]
    fn application_set(inner in text_of(GENERATOR, 3), outer in "matrix|merge", is_go in any::<bool>()) {
        let name = if is_go { "{{ .name }}" } else { "{{name}}" };
        let template = format!("{{metadata: {{name: '{name}'}}, spec: {{destination: {{name: a}}}}}}");
        let generator = format!("{{{outer}: {{mergeKeys: [name], generators: [{inner}]}}}}");
        super::application_set(format!("{{goTemplate: {is_go}, generators: [{generator}], template: {template}}}").as_bytes());
    }

    #[test]
    fn jsonnet(expression in text_of(JSONNET, 5)) {
        super::jsonnet(format!("{{kind: 'A', a: {expression}}}").as_bytes());
    }
}

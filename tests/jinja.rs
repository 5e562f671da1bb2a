//! Jinja templates through `pattern template`. A case in `jinja/*.txt` is `=== NAME` and a template, then either
//! `@@ gives` and its output, or `@@ refuses` and words of the message, one group a line.

use std::fs;

use crate::sandbox::{Sandbox, project};

const VALUES: &str = r#"
replicas: 3
million: 1000000
ratio: 0.5
enabled: true
country: "no"
version: "1.10"
pair: "a: b"
quotes: "it's \"x\" \\"
lines: "one\ntwo: 2\n"
padded: "  one\ntwo"
labels: {app: web, tier: "on"}
ports: [80, 443]
rules: [{host: a, paths: [/, /api]}, {}]
"#;

const MACROS: &str = "\
{% macro labels(name) -%}
app: {{ name }}
country: {{ values.country }}
{%- endmacro %}
{% macro broken() %}
{{ values.absent }}
{% endmacro %}
";

const HELPERS: &str = r#"
{{- define "name" }}{{ .Release.Name }}-{{ .Chart.Name }}{{ end }}
{{- define "pair" }}{{ .key }}: {{ .context.Values.replicas }}{{ end }}
{{- define "broken" }}{{ fail "from Go" }}{{ end }}
"#;

fn chart(template: &str) -> Sandbox {
    Sandbox::with(&[
        ("shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.2.3\nappVersion: '4.0'\n"),
        ("shop/values.yaml", VALUES),
        ("shop/conf/a.ini", "x=1\ny=2\n"),
        ("shop/templates/_helpers.tpl", HELPERS),
        ("shop/templates/lib/_macros.j2", MACROS),
        ("shop/templates/_value.j2", "{{ values.country }}"),
        ("shop/templates/t.yaml.j2", template),
    ])
}

fn check(file: &str) {
    let mut failures = Vec::new();
    for case in fs::read_to_string(project(file)).unwrap().split("\n=== ").skip(1) {
        let (name, rest) = case.split_once('\n').unwrap();
        let (template, rest) = rest.split_once("\n@@ ").unwrap();
        let (verdict, expected) = rest.split_once('\n').unwrap();
        let sandbox = chart(&format!("{template}\n"));
        let run = sandbox.run("template demo shop -n prod");
        // A trace runs another version of the template. One that names the root of the values has had to give up.
        if verdict == "gives" {
            let traced = sandbox.run("template demo shop -n prod --trace trace.json");
            if traced.stdout != run.stdout || sandbox.read("trace.json").contains(r#"{"key":[],"#) {
                failures.push(format!("=== {name}, with a trace\n{traced:?}"));
            }
        }
        let output = String::from_utf8_lossy(&run.stdout);
        let passes = match verdict {
            "gives" => output.trim_end() == format!("---\n# Source: shop/templates/t.yaml.j2\n{}", expected.trim_end()),
            "refuses" => {
                run.code == Some(1) && output.is_empty() && expected.lines().all(|words| run.stderr.contains(words))
            }
            _ => panic!("{name} has the verdict {verdict:?}"),
        };
        failures.extend((!passes).then(|| format!("=== {name}\n{output}{}", run.stderr)));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn guard() {
    check("tests/jinja/guard.txt");
}

#[test]
fn language() {
    check("tests/jinja/language.txt");
}

#[test]
fn refusals() {
    check("tests/jinja/refusals.txt");
}

#[test]
fn a_values_file_can_be_a_template() {
    let sandbox = chart("size: {{ values.size }}\nland: {{ values.land }}\n");
    sandbox.write("first.yaml", "nodes: 4\ncode: 'no'\n");
    sandbox.write("second.yaml.j2", "\u{feff}size: {{ values.nodes * 2 }}\r\nland: {{ values.code }}\r\n");
    let output = sandbox.run("template shop -f first.yaml -f second.yaml.j2").output();
    assert!(output.contains("size: 8\nland: \"no\"\n"), "{output}");
}

#[test]
fn a_fault_in_a_templated_values_file_points_at_the_template() {
    let sandbox = chart("");
    sandbox.write("bad.yaml.j2", "{% for n in range(5) %}\nk{{ n }}: 1\n{% endfor %}\nlast: a: b\n");
    sandbox.run("template shop -f bad.yaml.j2").refused(&["invalid YAML", "bad.yaml.j2:4"]);
    sandbox.write("shop/values.schema.json", r#"{"properties": {"replicas": {"type": "integer"}}}"#);
    sandbox.write("typed.yaml.j2", "{% for n in range(5) %}\nk{{ n }}: 1\n{% endfor %}\nreplicas: many\n");
    sandbox.run("template shop -f typed.yaml.j2").refused(&["replicas", "typed.yaml.j2:4"]);
}

#[test]
fn a_seed_repeats_random_values() {
    let sandbox = chart("password: {{ randAlphaNum(20) }}\n");
    let [first, again, other] =
        ["a", "a", "b"].map(|seed| sandbox.run(&format!("template shop --seed {seed}")).output());
    assert_eq!(first, again);
    assert_ne!(first, other);
}

#[test]
fn a_template_with_only_carriage_returns_reads_as_any_other() {
    let template = "kind: A\n{% if true %}\nname: {{ release.name }}\n{% endif %}\n";
    let render = |text: &str| chart(text).run("template demo shop").output();
    assert_eq!(render(&template.replace('\n', "\r")), render(template));
}

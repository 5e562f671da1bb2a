//! What must hold for any input to the parsers that we wrote. Each function panics if it does not. The seeded tests
//! here and the targets in `.fuzz/` call the same ones.

#[cfg(test)]
mod tests;
mod tools;

use std::sync::{Arc, LazyLock};

pub use tools::{application_set, helmfile, jsonnet, kustomize};

use crate::formats::semver::{Constraint, Version};
use crate::formats::yaml::{self, Dialect, Emitter, Reader};
use crate::helm::{Helm, JinjaScope};
use crate::manifests::{
    Context, Fields, Objects, Patch, PatchBody, PatchForm, PatchOptions, Strictness, Target, stream,
};
use crate::model::{Error, HelmVersion, Limits, Map, Source, SourceId, Text, Value};
use crate::system::Host;
use crate::templating::cells::Dict;
use crate::templating::{Machine, Template, Trace};
use crate::values::{self, SetKind};

/// Offline, repeatable, and with limits that a runaway input meets soon.
static HELM: LazyLock<Helm> = LazyLock::new(|| {
    let mut host = Host::new();
    (host.offline, host.seed, host.now) = (true, Some("seed".into()), Some(jiff::Timestamp::UNIX_EPOCH));
    for setting in [
        "steps=50K",
        "bytes=1Mi",
        "calls=100",
        "depth=50",
        "aliases=10K",
        "memory=64Gi",
        "files=10K",
        "applications=200",
    ] {
        host.limits.adjust(setting).expect("the setting is valid");
    }
    Helm::new(Arc::new(host), HelmVersion::default())
});

fn limits() -> &'static Limits {
    HELM.world.limits()
}

fn source(text: impl AsRef<[u8]>) -> Arc<Source> {
    Source::generated("input", text.as_ref().to_vec())
}

fn sample_values() -> Map {
    let inner = Map::new().with("b", "text").with("n", 1.5).with("none", Value::Null);
    Map::new().with("a", inner).with("list", vec![1.into(), "two".into()])
}

fn assert_has_place(error: &Error) {
    assert!(error.diagnostic().place.is_some(), "no place in: {error}");
}

/// Any text is read, or refused at a place inside it. Checking refuses no more than building, and what was read can
/// be written and read again.
pub fn yaml(text: &[u8]) {
    for dialect in [Dialect::Helm, Dialect::Kubernetes, Dialect::Verbatim] {
        let reader = Reader::new(dialect, limits());
        match reader.all(text) {
            // UTF-16 is counted after it was decoded.
            Err(fault) => assert!(fault.offset() <= text.len() || text[0] >= 0xfe),
            Ok(_) => assert!(reader.only(&|_, _| false).all(text).is_ok()),
        }
    }
    let Ok(value) = Reader::new(Dialect::Helm, limits()).first(text) else { return };
    if let Ok(written) = yaml::to_bytes(&value, Emitter::Pretty) {
        let again = Reader::new(Dialect::Verbatim, &Limits::DEFAULT).first(&written);
        // go-yaml writes the key `<<` bare and lets a block start with a tab, though it cannot read either back.
        let written = String::from_utf8_lossy(&written);
        assert!(again.is_ok() || written.contains("<<") || written.contains('\t'), "{written}");
    }
}

/// Any text runs, or fails at a place; each byte of the output can be traced to the template.
pub fn go_template(text: &[u8]) {
    let (mut machine, name, mut trace) =
        (Machine::new(HELM.world.clone(), HELM.version), Text::from("t"), Trace::default());
    let output = Template::parse(&source(text), machine.library, limits()).and_then(|template| {
        machine.add(name.clone(), &template);
        machine.render(&name, Dict::view(sample_values()).into(), Some(&mut trace))
    });
    match output {
        Ok(output) => assert!([0, output.len() / 2].iter().all(|at| output.is_empty() || trace.origin(*at).is_some())),
        Err(error) if error.is_limit() => {}
        Err(error) => assert_has_place(&error),
    }
}

/// Any line is applied or refused, and an escaped key and value arrive as they are.
pub fn set(line: &str) {
    let assign =
        |values: &mut Map, kind, line: &str| values::assign(values, kind, line, limits(), &|_| Ok("content".into()));
    for kind in [SetKind::Json, SetKind::Typed, SetKind::String, SetKind::File, SetKind::Literal] {
        if let Err(error) = assign(&mut sample_values(), kind, line) {
            assert!(error.message().contains(kind.flag()), "{error}");
        }
    }
    let (escaped, mut values) = (line.chars().flat_map(|character| ['\\', character]).collect::<String>(), Map::new());
    assign(&mut values, SetKind::String, &format!("k{escaped}={escaped},z=1")).expect("all is escaped");
    assert_eq!(values, Map::new().with(format!("k{line}"), line).with("z", "1"));
}

/// A range takes what either of its alternatives takes, and a version reads back as itself.
pub fn version_range(text: &str) {
    if let Ok(version) = Version::parse(text) {
        assert!(Version::parse(&version.to_string()).is_ok_and(|again| again == version));
    }
    let (Ok(range), Ok(wider)) = (Constraint::parse(text), Constraint::parse(&format!("{text} || 9.9.9"))) else {
        return;
    };
    for text in ["0.0.0", "0.1.2", "1.2.3", "1.2.3-rc.1", "2.0.0+build", "9.9.9"] {
        let version = Version::parse(text).expect("the sample is a version");
        assert_eq!(wider.accepts(&version), range.accepts(&version) || text == "9.9.9");
    }
}

/// Any patch is applied or refused, and what it leaves is written as YAML that reads back.
pub fn patch(text: &[u8]) {
    const OBJECT: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, labels: {b: c}}, \
        spec: {replicas: 1, template: {spec: {containers: [{name: a, args: [x], ports: [{containerPort: 80}]}]}}}}";
    let apply = || {
        let mut objects = Objects::unchecked(stream::read(&source(OBJECT), SourceId::default(), limits())?);
        let body = PatchBody::parse(&source(text), SourceId::default(), PatchForm::Patches, limits())?;
        let (target, options) =
            (Some(Fields::read(&Value::Null, Strictness::Exact, Target::read)?), PatchOptions::default());
        Patch { body, target, options, form: PatchForm::Patches }.apply(&mut objects, &Context::new(limits()))?;
        stream::write(objects.into_vec(), 0)
    };
    if let Ok(written) = apply() {
        let again = Reader::new(Dialect::Verbatim, &Limits::DEFAULT).all(&written);
        let written = String::from_utf8_lossy(&written);
        assert!(again.is_ok() || written.contains("<<"), "{written}");
    }
}

/// Any template runs, or fails at a place.
pub fn jinja(text: &[u8]) {
    if let Err(error) = HELM.templated_values(&source(text), &sample_values(), &JinjaScope::default(), &[]) {
        assert_has_place(&error);
    }
}

/// Wherever a template prints a string, it reads back as that string and nothing else changes.
pub fn jinja_guard(text: &str) {
    const TEMPLATE: &str = r#"{% set v = values.v %}{% macro entry() %}k: {{ v }}{% endmacro %}
whole: {{ v }} # comment
list:
- {{ v }}
- k{{ v }}: [{{ v }}, {k: {{ v }}}, x{{ v }}]
- {{ [v, {v: [v]}] }}
- {{ {v: v} }} # comment
- {% if v %}{{ v }}{% else %}""{% endif %}
- x{{ v }}
- "{{ v }}"
- '{{ v }}'
- {{ entry() }}
{% if values.fits_block %}block: |-
  {{ v }}.
{% endif %}
"#;
    let fits_block = text.chars().all(|character| matches!(character, '\n' | ' '..='~' | 'à'..='ÿ'));
    let values = Map::new().with("v", text).with("fits_block", fits_block);
    let (v, longer) = (Value::from(text), Value::from(format!("x{text}")));
    let map = |key: &str, value: Value| Value::from(Map::new().with(key, value));
    let list = vec![
        v.clone(),
        map(&format!("k{text}"), vec![v.clone(), map("k", v.clone()), longer.clone()].into()),
        vec![v.clone(), map(text, vec![v.clone()].into())].into(),
        map(text, v.clone()),
        v.clone(),
        longer,
        v.clone(),
        v.clone(),
        map("k", v.clone()),
    ];
    let mut expected = Map::new().with("whole", v).with("list", list);
    if fits_block {
        expected.insert("block", format!("{text}."));
    }
    match HELM.templated_values(&source(TEMPLATE), &values, &JinjaScope::default(), &[]) {
        Ok(layer) => assert_eq!(layer, expected),
        // A key that the template writes itself can be too long for YAML.
        Err(error) => assert!(text.len() > 200, "{error}"),
    }
}

//! Completes a state's releases: what they inherit, their templated fields, the flags that override them, and the
//! labels that every release has.

use bstr::ByteSlice;

use super::Run;
use super::environment::first_document;
use super::schema::{self, Lists, Spec};
use super::templates::Shared;
use crate::formats::yaml::{self, Emitter};
use crate::model::{Annotate, Error, FastMap, FastSet, Limit, Map, Result, Source, Text, Value, error};
use crate::values::go_data;

const EXCEPTABLE: [&str; 7] = ["values", "valuesTemplate", "set", "setString", "setTemplate", "secrets", "labels"];
/// A field may use another, so they are rendered until they stop changing.
const MOST_ROUNDS: usize = 6;
const DEEPEST_INHERITANCE: usize = 64;

#[derive(Clone)]
pub struct Release {
    pub spec: Spec,
    /// `[[context/]namespace/]name`, as `needs` names it.
    pub id: String,
    pub needs: Vec<String>,
}

impl Release {
    pub fn is_installed(&self) -> bool {
        self.spec.flag("installed") != Some(false)
    }

    /// Adds the release to the way to an error.
    pub fn frame(&self, error: Error) -> Error {
        frame(&self.spec, error)
    }
}

fn frame(spec: &Spec, error: Error) -> Error {
    error.within_at(format!("the release `{}`", spec.text("name")), spec.origin("name").place())
}

fn id_of(context: &str, namespace: &str, name: &str) -> String {
    match (context, namespace) {
        ("", "") => name.into(),
        ("", _) => format!("{namespace}/{name}"),
        _ => format!("{context}/{namespace}/{name}"),
    }
}

impl Run<'_> {
    pub(super) fn releases(&self, shared: &Shared<'_>) -> Result<Vec<Release>> {
        let state = &shared.state.spec;
        let mut ancestry = Ancestry { templates: state.map("templates"), ..Ancestry::default() };
        let complete = |(index, written): (usize, Spec)| {
            let inherited = ancestry.resolve(&with_default_parents(&written, state), None, self);
            let rendered = inherited.and_then(|own| {
                self.render_fields(&with_defaults(own.spec, state, &self.options.kube_context), shared, index)
            });
            rendered.map(|rendered| finish(rendered, state)).map_err(|error| frame(&written, error))
        };
        state.records("releases").enumerate().map(complete).collect()
    }

    fn render_fields(&self, written: &Spec, shared: &Shared<'_>, index: usize) -> Result<Spec> {
        let (mut previous, position) = (written.clone(), index.to_string());
        for _ in 0..MOST_ROUNDS {
            let render = |text: &Text| match text.contains_str("{{") {
                true => {
                    self.render_field(text, shared.state, &[&shared.state.scope, &position], shared.data_for(&previous))
                }
                false => Ok(text.clone()),
            };
            let mut rendered = self.render_once(written, &render)?;
            if rendered != previous {
                previous = rendered;
                continue;
            }
            if rendered.has("installedTemplate") {
                let text = rendered.text("installedTemplate").trim().as_bytes();
                let installed = if text.is_empty() { Ok(false) } else { schema::flag(text) };
                let about =
                    |error: Error| error.prefixed("`installedTemplate`").at_span(written.origin("installedTemplate"));
                rendered.set("installed", installed.map_err(about)?);
            }
            if rendered.text("chart").is_empty() {
                return Err(error!("the release has no `chart`"));
            }
            return Ok(rendered);
        }
        Err(error!("the templates in the release's fields never settle").hint("look for a field that uses itself"))
    }

    fn render_once(&self, written: &Spec, render: &dyn Fn(&Text) -> Result<Text>) -> Result<Spec> {
        let texts = |value: &Value| {
            go_data::map_scalars(value, &|text| render(&text.as_text().cloned().unwrap_or_default()).map(Value::Str))
        };
        let path_or = |value: &Value, map: &dyn Fn(&Value) -> Result<Value>| {
            value
                .items()
                .iter()
                .map(|entry| if entry.as_map().is_some() { map(entry) } else { texts(entry) })
                .collect::<Result<Value>>()
        };
        let whole_map = |entry: &Value| {
            let text = render(&yaml::to_bytes(&go_data::typed(entry)?, Emitter::Pretty)?.into())?;
            first_document(&Source::generated("the rendered entry", text.to_vec()), self)
        };
        let mut rendered = written.clone();
        for (key, value, origin) in written.0.entries() {
            let changed = match &**key {
                b"name" | b"namespace" | b"chart" | b"version" => {
                    texts(value).map(|text| text.as_str().unwrap_or_default().trim().into())
                }
                b"labels" | b"needs" | b"setTemplate" | b"installedTemplate" => texts(value),
                b"values" | b"secrets" => path_or(value, &|entry| Ok(entry.clone())),
                b"valuesTemplate" => path_or(value, &whole_map),
                _ => continue,
            };
            let changed = changed.map_err(|error| error.within_at(format!("the field `{key}`"), origin.place()))?;
            rendered.0.insert_at(key, changed, origin);
        }
        Ok(rendered)
    }
}

fn with_default_parents(release: &Spec, state: &Spec) -> Spec {
    let mut parents: Vec<Value> = Vec::new();
    for name in state.texts("defaultInherit").map(str::trim).filter(|name| !name.is_empty()) {
        if !parents.iter().chain(release.list("inherit")).any(|parent| parent.dig("template").as_str() == Some(name)) {
            let entry = ("template".into(), name.into(), state.origin("defaultInherit"));
            parents.push(Map::from_entries([entry].into_iter()).into());
        }
    }
    let mut release = release.clone();
    if !parents.is_empty() {
        parents.extend_from_slice(release.list("inherit"));
        release.set("inherit", parents);
    }
    release
}

/// The state's `templates`, each with what it inherits.
#[derive(Default)]
struct Ancestry {
    templates: Map,
    resolved: FastMap<String, Heir>,
    open: Vec<String>,
    /// helmfile's `releaseWithInheritedTemplate` shares a template's `installed` through a pointer. A release that says
    /// `true` thus turns it on in the template, for all later releases. Those are deployed, so they must stay.
    turned_on: FastSet<String>,
}

#[derive(Clone, Default)]
struct Heir {
    spec: Spec,
    /// The template that its `installed` comes from.
    installed_by: Option<String>,
}

impl Ancestry {
    /// `name` is that of a template.
    fn resolve(&mut self, own: &Spec, name: Option<&str>, run: &Run<'_>) -> Result<Heir> {
        let mut merged = Heir::default();
        for parent in own.records("inherit").filter(|parent| !parent.text("template").is_empty()) {
            let mut template = self.template(parent.text("template"), run).at_span(parent.origin("template"))?;
            for key in parent.texts("except") {
                if !EXCEPTABLE.contains(&key) {
                    let error = error!("`{key}` cannot be left out of a template").at_span(parent.origin("except"));
                    return Err(error.hint(format!("`except` takes `{}`", EXCEPTABLE.join("`, `"))));
                }
                template.spec.0.remove(key);
            }
            self.merge(&mut merged, template);
            // Templates that each inherit the one before twice would double their lists every time.
            let items: usize = merged.spec.0.values().map(|value| value.items().len()).sum();
            run.helm.world.limits().check(Limit::Aliases, items, "inherited lists grow")?;
        }
        self.merge(&mut merged, Heir { spec: own.clone(), installed_by: name.map(String::from) });
        merged.spec.0.remove("inherit");
        Ok(merged)
    }

    fn merge(&mut self, below: &mut Heir, mut above: Heir) {
        if above.spec.has("installed") && above.installed_by.as_ref().is_some_and(|name| self.turned_on.contains(name))
        {
            above.spec.set("installed", true);
        }
        if !below.spec.has("installed") {
            below.installed_by = above.installed_by;
        } else if above.spec.is_on("installed") {
            self.turned_on.extend(below.installed_by.clone());
        }
        below.spec.merge(&above.spec, Lists::Join);
    }

    fn template(&mut self, name: &str, run: &Run<'_>) -> Result<Heir> {
        if let Some(resolved) = self.resolved.get(name) {
            return Ok(resolved.clone());
        }
        let Some(template) = self.templates.get(name).map(Spec::of) else {
            let error = error!("there is no template `{name}` to inherit");
            return Err(error.suggest(name, self.templates.keys().filter_map(Text::as_str)));
        };
        if self.open.iter().any(|open| open == name) || self.open.len() > DEEPEST_INHERITANCE {
            return Err(error!("templates inherit in a cycle, or too deep: {} → {name}", self.open.join(" → ")));
        }
        self.open.push(name.into());
        let resolved = self.resolve(&template, Some(name), run)?;
        self.open.pop();
        self.resolved.insert(name.into(), resolved.clone());
        Ok(resolved)
    }
}

/// `flag` is `--kube-context`.
fn with_defaults(mut release: Spec, state: &Spec, flag: &str) -> Spec {
    if release.text("kubeContext").is_empty() {
        release.set("kubeContext", if flag.is_empty() { state.text("helmDefaults.kubeContext") } else { flag });
    }
    let mut labels = release.map("labels");
    state.map("commonLabels").iter().for_each(|(key, value)| labels.insert(key, value.clone()));
    release.set("labels", labels);
    release
}

fn finish(mut spec: Spec, state: &Spec) -> Release {
    for key in ["kubeContext", "namespace"].into_iter().filter(|key| !state.text(key).is_empty()) {
        spec.set(key, state.text(key));
    }
    for (key, template) in [("values", "valuesTemplate"), ("set", "setTemplate")] {
        if spec.has(template) {
            let origin = spec.origin(if spec.has(key) { key } else { template });
            spec.0.insert_at(key, [spec.list(template), spec.list(key)].concat(), origin);
        }
    }
    let (context, namespace, name) = (spec.text("kubeContext"), spec.text("namespace"), spec.text("name"));
    let need = |written: &str| {
        let mut parts = written.rsplitn(3, '/');
        let (name, namespace) = (parts.next().unwrap_or_default(), parts.next().unwrap_or(namespace));
        id_of(parts.next().unwrap_or(context), namespace, name)
    };
    let (id, needs) = (id_of(context, namespace, name), spec.texts("needs").map(need).collect());
    let chart = spec.text("chart").rsplit('/').next().unwrap_or_default();
    let labels = spec.map("labels").with("name", name).with("namespace", namespace).with("chart", chart);
    spec.set("labels", labels);

    Release { spec, id, needs }
}

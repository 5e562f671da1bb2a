//! Where a value comes from: the layers of an application or a cluster group, and what each does to one key.

mod decisions;
mod history;
mod layers;
mod print;
mod sealed;
mod uses;
mod why;

pub use decisions::{Decision, decisions};
pub use history::Explanation;
pub use uses::{Setting, Use, uses_as_text, uses_in, with_uses};
pub use why::{Story, WhyQuestion};

use self::layers::Layer;
use super::key::Key;
use super::mask;
use crate::argocd::ChartUse;
use crate::fleet::{AppRender, Cluster, ClusterRender, Fleet, LayoutKind, LeftOut, Member, ROOTS, Role};
use crate::model::{Error, Map, Result, TreePath, Value, Warnings, error, warning};
use crate::values::Stack;

/// The values of one application, or of a cluster's root.
pub struct Subject {
    cluster: String,
    /// `None` for the root.
    application: Option<String>,
    /// Lowest first.
    layers: Vec<Layer>,
    /// What templates see.
    pub values: Value,
    /// The same, without the defaults of charts.
    pub given: Value,
    /// `values` before Secrets were masked.
    unmasked: Value,
    absent: Vec<TreePath>,
    /// Where subcharts have their values.
    subcharts: Vec<Key>,
}

/// What the subjects of one cluster have in common.
struct Assembly<'a> {
    fleet: &'a Fleet,
    cluster: &'a Cluster,
    /// They hold the entries that may have asked for a parameter.
    root_values: &'a Map,
}

/// One cluster, and perhaps one of its applications, to ask about.
pub struct Inquiry<'a> {
    pub fleet: &'a Fleet,
    pub member: &'a Member,
    /// `None` for the root.
    pub application: Option<&'a str>,
}

impl Inquiry<'_> {
    /// The values of the application, else those of the root.
    pub fn subject(&self, warnings: &mut Warnings) -> Result<Subject> {
        let cluster = self.fleet.cluster(self.member)?;
        let root_name = match self.fleet.kind() {
            LayoutKind::Pattern => Some(cluster.root_name()),
            LayoutKind::Applications => Some(ROOTS.to_owned()),
            LayoutKind::Chart => None,
        };
        let name = self.application.or(root_name.as_deref());

        let render = self.fleet.render(self.member, name);
        warnings.extend(render.cluster.made_up_warning().filter(|_| self.fleet.kind() == LayoutKind::Pattern));
        let found = name.map_or(render.applications.first(), |name| render.find(name));
        match found {
            Some(app) if !app.uses.charts.is_empty() => return self.of_rendered(&render, app, warnings),
            Some(app) if app.is_rendered() && !app.uses.is_from_plugin => return Err(self.has_no_values(app)),
            _ => {}
        }

        // The layers can be told without a chart, which may be out of reach.
        let application = self.application.filter(|name| Some(*name) != root_name.as_deref());
        let failure = LeftOut::of(&render).check(false).err();
        let from_files = self.fleet.layout.layers_without_chart(&cluster, application)?;
        let Some(stack) = from_files.or_else(|| found?.stacks().next().cloned()) else {
            return Err(match (failure, found) {
                (Some(failure), _) => failure,
                (None, Some(app)) => self.has_no_values(app),
                (None, None) => self.fleet.application_not_found(self.member, name.unwrap_or_default()),
            });
        };
        let failures = failure.into_iter().flat_map(Error::into_parts);
        warnings.extend(failures.map(|failure| failure.prefixed("the chart's defaults are left out").into_warning()));
        let root_values = self.fleet.layout.root_values(&cluster).unwrap_or_default();
        let assembly = Assembly { fleet: self.fleet, cluster: &cluster, root_values: &root_values };
        assembly.assemble(application.map(String::from), found.map(|app| &**app), stack, None)
    }

    fn has_no_values(&self, app: &AppRender) -> Error {
        if app.app.role == Role::Root {
            return error!("no root of `{}` is a chart, so the cluster has no values of its own", self.member.name)
                .hint("name an application with `--app`; `pattern apps` lists them");
        }
        let error = error!("the application `{}` gets no values, since it has no chart", app.name());
        match self.fleet.kind() {
            LayoutKind::Pattern => error.hint("leave out `--app` for the values of the cluster group"),
            _ => error,
        }
    }

    fn of_rendered(&self, render: &ClusterRender, app: &AppRender, warnings: &mut Warnings) -> Result<Subject> {
        let name = app.name();
        let charts = &app.uses.charts;
        if let Some(failure) = app.outcome.failure() {
            warnings.push(failure.clone().prefixed(format!("`{name}` does not render")).into_warning());
        }
        if charts.len() > 1 {
            let first = &charts[0].chart.metadata.name;
            warnings.push(warning!("`{name}` has {} charts, and these are the values of `{first}`", charts.len()));
        }
        let root_values = self.fleet.layout.root_values(&render.cluster).unwrap_or_default();
        Assembly { fleet: self.fleet, cluster: &render.cluster, root_values: &root_values }.of_chart(app, &charts[0])
    }

    /// With no application asked for, this also tells which applications see another value than the root.
    pub fn explain<'a>(&self, subject: &'a Subject, key: &str) -> Result<Explanation<'a>> {
        let written = Key::parse(key)?;
        let others = if subject.application.is_none() { self.applications() } else { Vec::new() };
        let everywhere = std::iter::once(subject).chain(&others).flat_map(Subject::all_values);
        let key = everywhere.filter_map(|values| written.fitted(values)).next().unwrap_or(written);
        subject.explain(key, &others)
    }

    /// The subject of each application whose render got as far as its values.
    fn applications(&self) -> Vec<Subject> {
        let render = self.fleet.render(self.member, None);
        let with_charts =
            render.applications.iter().filter(|app| app.app.parent.is_some() && !app.uses.charts.is_empty());
        with_charts.filter_map(|app| self.of_rendered(&render, app, &mut Warnings::new()).ok()).collect()
    }
}

impl Assembly<'_> {
    /// The values of one of an application's charts.
    fn of_chart(&self, app: &AppRender, used: &ChartUse) -> Result<Subject> {
        let application = app.app.parent.is_some().then(|| app.name().to_owned());
        self.assemble(application, Some(app), used.values.clone(), Some(used))
    }

    fn assemble(
        &self,
        application: Option<String>,
        app: Option<&AppRender>,
        mut stack: Stack,
        used: Option<&ChartUse>,
    ) -> Result<Subject> {
        let cluster = self.cluster;
        let root = self.root_values;
        let helm = &self.fleet.repository.helm;
        let is_masked = !helm.world.reveals_secrets();
        layers::remove_root_context(&mut stack);
        if is_masked {
            sealed::mark(&mut stack, helm)?;
        }

        let entry = application.as_ref().and_then(|name| cluster.entry(root, name));
        let declaration =
            app.filter(|_| entry.is_none()).and_then(|app| self.fleet.repository.declaration(&app.app, &app.own));
        let mut layers = used.map(|used| layers::of_chart(&used.chart)).unwrap_or_default();
        layers.extend(layers::of_stack(
            &stack,
            &layers::Setters { cluster, root, entry, declaration },
            helm.world.limits(),
        )?);

        let unmasked = match used {
            Some(used) => helm.final_values(&used.chart, &stack.merged, &used.release)?,
            None => stack.merged.clone().into(),
        };
        let mut values = unmasked.clone();
        let mut given = Value::from(stack.merged.clone());
        if is_masked {
            let all = layers.iter_mut().map(|layer| &mut layer.values).chain([&mut values, &mut given]);
            all.for_each(|values| _ = mask::secrets_in(values));
        }

        let absent = stack.files().filter(|file| !file.exists()).cloned().collect();
        let subcharts = used.map(|used| layers::subcharts(&used.chart, &Key::default())).unwrap_or_default();
        Ok(Subject { cluster: cluster.name.clone(), application, layers, values, given, unmasked, absent, subcharts })
    }
}

impl Subject {
    fn all_values(&self) -> impl Iterator<Item = &Value> {
        std::iter::once(&self.values).chain(self.layers.iter().map(|layer| &layer.values))
    }
}

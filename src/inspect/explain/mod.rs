//! Where a value comes from: the layers of an application or a cluster group, and what each does to one key.

mod history;
mod layers;
mod print;
mod sealed;

pub use history::Explanation;

use self::layers::Layer;
use super::key::Key;
use super::mask;
use crate::argocd::{ChartUse, Rendered};
use crate::model::{Error, Map, Result, TreePath, Value, Warnings, error};
use crate::patterns::{Cluster, Repository, Scope};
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

/// A cluster of a pattern, to ask about.
pub struct Inquiry<'a> {
    pub repository: &'a Repository,
    pub cluster: &'a Cluster,
    pub scope: Scope,
}

impl Inquiry<'_> {
    /// The application that the scope names, else the root.
    pub fn subject(&self, warnings: &mut Warnings) -> Result<Subject> {
        let root_name = self.cluster.root_name();
        let name = self.scope.app.as_ref().unwrap_or(&root_name);
        let scope = Scope { app: Some(name.clone()), ..self.scope.clone() };
        let mut failures = match self.repository.render_what_works(self.cluster, &scope) {
            Ok(mut output) => {
                warnings.extend(output.cluster.made_up_warning());
                match output.applications.pop() {
                    Some(rendered) if !rendered.output.charts.is_empty() => {
                        return self.of_rendered(&output.cluster, &rendered, warnings);
                    }
                    Some(rendered) if rendered.failure.is_none() && !rendered.output.is_from_plugin => {
                        return Err(error!("the application `{name}` gets no values, since it has no chart")
                            .hint("leave out `--app` for the values of the cluster group"));
                    }
                    _ => output.failures,
                }
            }
            Err(failure) => vec![failure],
        };
        // The layers can be told without a chart, which may be out of reach.
        let group = self.repository.values_of_group(self.cluster)?;
        let (application, stack) = match self.cluster.entry(&group.all, name) {
            _ if *name == root_name => (None, group.given),
            Some(entry) => (Some(name), self.repository.values_of_entry(self.cluster, &group.all, &entry)?),
            None => {
                Error::gather(failures)?;
                return Err(error!("the application `{name}` gets no values, since it has no chart"));
            }
        };
        warnings.extend(failures.drain(..).map(|failure| failure.prefixed("the chart's defaults are left out")));
        self.assemble(self.cluster, application.cloned(), stack, None)
    }

    fn of_rendered(&self, cluster: &Cluster, rendered: &Rendered, warnings: &mut Warnings) -> Result<Subject> {
        let (name, charts) = (&rendered.application.name, &rendered.output.charts);
        warnings.extend(rendered.failure.clone().map(|failure| failure.prefixed(format!("`{name}` does not render"))));
        if charts.len() > 1 {
            let first = &charts[0].chart.metadata.name;
            warnings.push(error!("`{name}` has {} charts, and these are the values of `{first}`", charts.len()));
        }
        let application = (rendered.depth > 0).then(|| name.clone());
        self.assemble(cluster, application, charts[0].values.clone(), Some(&charts[0]))
    }

    fn assemble(
        &self,
        cluster: &Cluster,
        application: Option<String>,
        mut stack: Stack,
        used: Option<&ChartUse>,
    ) -> Result<Subject> {
        let helm = &self.repository.helm;
        let is_masked = !helm.world.reveals_secrets();
        layers::remove_root_context(&mut stack);
        if is_masked {
            sealed::mark(&mut stack, helm)?;
        }
        let root = self.repository.values_of_group(cluster).map_or_else(|_| Map::new(), |group| group.all);
        let entry = application.as_ref().and_then(|name| cluster.entry(&root, name));
        let mut layers = used.map(|used| layers::of_chart(&used.chart)).unwrap_or_default();
        layers.extend(layers::of_stack(&stack, &layers::Setters { cluster, root: &root, entry }, helm.world.limits())?);
        let unmasked = match used {
            Some(used) => helm.final_values(&used.chart, &stack.merged, &used.release)?,
            None => stack.merged.clone().into(),
        };
        let (mut values, mut given) = (unmasked.clone(), Value::from(stack.merged.clone()));
        if is_masked {
            let all = layers.iter_mut().map(|layer| &mut layer.values).chain([&mut values, &mut given]);
            all.for_each(|values| _ = mask::secrets_in(values));
        }
        let absent = stack.files().filter(|file| !file.exists()).cloned().collect();
        let subcharts = used.map(|used| layers::subcharts(&used.chart, &Key::default())).unwrap_or_default();
        Ok(Subject { cluster: cluster.name.clone(), application, layers, values, given, unmasked, absent, subcharts })
    }

    /// With no application in the scope, this also tells which applications see another value than the root.
    pub fn explain<'a>(&self, subject: &'a Subject, key: &str) -> Result<Explanation<'a>> {
        let written = Key::parse(key)?;
        let others = if subject.application.is_none() { self.applications() } else { Vec::new() };
        let everywhere = std::iter::once(subject).chain(&others).flat_map(Subject::all_values);
        let key = everywhere.filter_map(|values| written.fitted(values)).next().unwrap_or(written);
        subject.explain(key, &others)
    }

    /// Those that got as far as their values.
    fn applications(&self) -> Vec<Subject> {
        let Ok(output) = self.repository.render_what_works(self.cluster, &Scope { app: None, ..self.scope.clone() })
        else {
            return Vec::new();
        };
        let with_charts = output.applications.iter().filter(|one| one.depth > 0 && !one.output.charts.is_empty());
        with_charts.filter_map(|one| self.of_rendered(&output.cluster, one, &mut Warnings::new()).ok()).collect()
    }
}

impl Subject {
    fn all_values(&self) -> impl Iterator<Item = &Value> {
        std::iter::once(&self.values).chain(self.layers.iter().map(|layer| &layer.values))
    }
}

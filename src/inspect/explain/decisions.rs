//! Who decides one key on one cluster: the short answer, for setting many clusters side by side.

use super::{Assembly, Subject};
use crate::fleet::{AppRender, ClusterRender, Fleet};
use crate::inspect::key::Key;
use crate::model::{Result, Span, Value};

/// A key's value for the root or for one application, with the layer that has the last word.
pub struct Decision {
    /// `None` for a pattern's root, whose value holds for each application that has no decision of its own.
    pub application: Option<String>,
    pub value: Option<Value>,
    /// `file:line`, or what else there is to say. Empty if no layer speaks of the key.
    pub source: String,
    pub origin: Span,
}

impl Subject {
    fn decision(&self, written: &Key, application: Option<&str>) -> Decision {
        let key = self.all_values().find_map(|values| written.fitted(values)).unwrap_or_else(|| written.clone());
        let last = self.changes(&key).pop();
        Decision {
            application: application.map(String::from),
            value: key.find(&self.values).cloned(),
            source: last.as_ref().map(|change| change.source()).unwrap_or_default(),
            origin: last.map(|change| change.origin).unwrap_or_default(),
        }
    }
}

/// The root's decision, and that of each application which sees another value. It is never empty if there is a chart.
pub fn decisions(fleet: &Fleet, render: &ClusterRender, key: &Key) -> Result<Vec<Decision>> {
    let with_charts = || render.applications.iter().filter(|app| !app.uses.charts.is_empty());
    let root = with_charts().find(|app| app.is_root_application());
    let root_values = match root {
        Some(root) => root.uses.charts[0].values.merged.clone(),
        None => fleet.layout.root_values(&render.cluster).unwrap_or_default(),
    };
    let assembly = Assembly { fleet, cluster: &render.cluster, root_values: &root_values };

    let decide = |app: &AppRender| -> Result<Vec<Decision>> {
        let name = Some(render.common_name(app)).filter(|_| !app.is_root_application());
        let subjects = app.uses.charts.iter().map(|used| assembly.of_chart(app, used));
        subjects.map(|subject| Ok(subject?.decision(key, name))).collect()
    };
    let mut all = Vec::new();
    for app in with_charts() {
        all.extend(decide(app)?);
    }

    let shared = all.first().filter(|_| root.is_some()).and_then(|first| first.value.clone());
    let is_deletion = |decision: &Decision| !decision.source.is_empty();
    let tells_more = |decision: &Decision| match &decision.value {
        Some(_) => decision.application.is_none() || decision.value != shared,
        None => is_deletion(decision),
    };
    if !all.iter().any(tells_more) && !all.is_empty() {
        let application = all.swap_remove(0).application.filter(|_| render.is_for_one_application);
        return Ok(vec![Decision { application, value: None, source: String::new(), origin: Span::default() }]);
    }
    all.retain(tells_more);
    Ok(all)
}

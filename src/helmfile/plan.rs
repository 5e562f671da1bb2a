//! Which releases are rendered, and in which order: selectors, conditions and `needs`.

use std::fmt;

use super::release::Release;
use crate::model::{Annotate, Error, FastMap, Result, bail, error};
use crate::templating::cells::{Dict, Val};

/// What becomes of a release that a chosen one needs, and that no selector chose.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Needs {
    #[default]
    Skip,
    /// With its own needs.
    Include,
    Refuse,
}

/// `tier=front,zone!=a`: all of its terms must hold.
#[derive(Clone)]
pub struct Selector(Vec<Term>);

#[derive(Clone)]
struct Term {
    key: String,
    value: String,
    is_equal: bool,
}

impl Selector {
    pub fn parse(text: &str) -> Result<Selector> {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_./+-".contains(&byte))
        };
        let term = |term: &str| {
            let (left, value) = term.split_once('=').unwrap_or_default();
            let key = left.strip_suffix('!').unwrap_or(left);
            if !is_word(key) || !is_word(value) {
                return Err(error!("`{term}` is no selector").hint("write `key=value` or `key!=value`"));
            }
            Ok(Term { key: key.into(), value: value.into(), is_equal: key == left })
        };
        text.split(',').map(term).collect::<Result<_>>().map(Selector)
    }

    fn matches(&self, release: &Release) -> bool {
        let labels = release.spec.0.dig("labels");
        self.0
            .iter()
            .all(|term| (labels.get(&term.key).and_then(|value| value.as_str()) == Some(&term.value)) == term.is_equal)
    }

    /// Whether no release can meet one of each.
    pub(super) fn exclude_each_other(some: &[Selector], others: &[Selector]) -> bool {
        let clash = |a: &Term, b: &Term| a.is_equal && b.is_equal && a.key == b.key && a.value != b.value;
        let exclude = |a: &Selector, b: &Selector| a.0.iter().any(|a| b.0.iter().any(|b| clash(a, b)));
        !some.is_empty() && !others.is_empty() && some.iter().all(|a| others.iter().all(|b| exclude(a, b)))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |term: &Term| format!("{}{}={}", term.key, if term.is_equal { "" } else { "!" }, term.value);
        f.write_str(&self.0.iter().map(term).collect::<Vec<_>>().join(","))
    }
}

/// The releases to render, each after those that it needs. `None` if none meets the selectors and its condition.
pub fn plan(
    releases: Vec<Release>,
    selectors: &[Selector],
    needs: Needs,
    values: &Dict,
) -> Result<Option<Vec<Release>>> {
    let mut chosen = Vec::with_capacity(releases.len());
    for release in &releases {
        let is_enabled = is_enabled(release.spec.text("condition"), values).at_span(release.spec.origin("condition"));
        let is_enabled = is_enabled.map_err(|error| release.frame(error))?;
        chosen.push(is_enabled && (selectors.is_empty() || selectors.iter().any(|selector| selector.matches(release))));
    }
    if !chosen.contains(&true) {
        return Ok(None);
    }
    let graph = Graph::of(&releases, &chosen)?;
    let order = graph.order(&releases)?;
    for &index in order.iter().rev() {
        let is_rendered = |chosen: &[bool], index: usize| chosen[index] && releases[index].is_installed();
        for &needed in &graph.needs[index] {
            match needs {
                Needs::Include if chosen[index] => chosen[needed] = true,
                Needs::Refuse if is_rendered(&chosen, index) && !is_rendered(&chosen, needed) => {
                    let error = error!("`{}` needs `{}`, which is not chosen", releases[index].id, releases[needed].id);
                    return Err(error.hint("pass `--include-needs` or `--skip-needs`, or add a selector for it"));
                }
                _ => {}
            }
        }
    }
    let rendered = order.into_iter().filter(|index| chosen[*index] && releases[*index].is_installed());
    Ok(Some(rendered.map(|index| releases[index].clone()).collect()))
}

/// Only the boolean `true` counts.
fn is_enabled(condition: &str, values: &Dict) -> Result<bool> {
    if condition.is_empty() {
        return Ok(true);
    }
    let keys: Vec<&str> = condition.split('.').collect();
    let Some((&"enabled", parents)) = keys.split_last() else {
        bail!("the condition `{condition}` must end in `.enabled`")
    };
    let mut here = values.clone();
    for key in parents {
        let Some(Val::Dict(inner)) = here.get(key) else {
            return Err(error!("the state's values have no map `{key}` for the condition `{condition}`")
                .hint("give it a default under the top-level `values`"));
        };
        here = inner;
    }
    Ok(matches!(here.get("enabled"), Some(Val::Bool(true))))
}

struct Graph {
    /// Of several releases with one id, only a chosen one is in the graph.
    members: Vec<usize>,
    needs: Vec<Vec<usize>>,
}

impl Graph {
    fn of(releases: &[Release], chosen: &[bool]) -> Result<Graph> {
        let mut namesakes = FastMap::<&str, Vec<usize>>::default();
        releases.iter().enumerate().for_each(|(index, release)| namesakes.entry(&release.id).or_default().push(index));
        let is_member = |index: &usize| chosen[*index] || namesakes[&*releases[*index].id].len() == 1;
        let members: Vec<usize> = (0..releases.len()).filter(is_member).collect();
        let mut by_id = FastMap::default();
        for &index in &members {
            if by_id.insert(&*releases[index].id, index).is_some() {
                let error = error!("the release `{}` is defined twice", releases[index].id);
                return Err(error
                    .at_span(releases[index].spec.origin("name"))
                    .hint("give one another name or namespace"));
            }
        }
        let mut needs = vec![Vec::new(); releases.len()];
        for &index in &members {
            let release = &releases[index];
            let unknown = |need: &str| {
                let error = error!("`{}` needs `{need}`, and there is no such release", release.id);
                let known = members.iter().map(|index| &releases[*index].id);
                error
                    .at_span(release.spec.origin("needs"))
                    .suggest(need, known)
                    .note("a need is `[[context/]namespace/]name`")
            };
            let found = release.needs.iter().map(|need| by_id.get(need.as_str()).copied().ok_or_else(|| unknown(need)));
            needs[index] = found.collect::<Result<_, Error>>()?;
        }
        Ok(Graph { members, needs })
    }

    /// In groups that need only earlier groups, each in the order of the file.
    fn order(&self, releases: &[Release]) -> Result<Vec<usize>> {
        let (mut order, mut waiting, mut is_placed) = (Vec::new(), self.members.clone(), vec![false; releases.len()]);
        while let Some(&first) = waiting.first() {
            let group: Vec<usize> =
                waiting.extract_if(.., |index| self.needs[*index].iter().all(|need| is_placed[*need])).collect();
            if group.is_empty() {
                let ids: Vec<&str> = waiting.iter().map(|index| &*releases[*index].id).collect();
                let error = error!("the `needs` of these releases hold a cycle: {}", ids.join(", "));
                return Err(error.at_span(releases[first].spec.origin("needs")));
            }
            group.iter().for_each(|index| is_placed[*index] = true);
            order.extend(group);
        }
        Ok(order)
    }
}

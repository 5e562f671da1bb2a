//! The charts of one release: which subcharts take part, under which names, and with which defaults.
//!
//! Helm works this out by changing a graph of pointers, and what its copies happen to share shows in the output
//! (in Helm 3 most of all). So members and requirements live in arrays here, and refer to each other by index.

use std::sync::Arc;

use super::Chart;
use super::coalesce::{Coalescer, Nulls};
use super::metadata::{Metadata, Requirement};
use crate::formats::semver::{Constraint, Version};
use crate::model::{Limit, Map, Result, Value, Warnings, error};
use crate::templating::Machine;
use crate::templating::cells::{Dict, Encoding, Val, deep_copy, freeze};

pub type MemberId = usize;
pub const ROOT: MemberId = 0;

#[derive(Clone)]
pub struct Member {
    pub chart: Arc<Chart>,
    /// The alias, if it has one.
    pub name: String,
    pub defaults: Map,
    pub children: Vec<MemberId>,
    parent: Option<MemberId>,
    requirements: Option<Vec<usize>>,
}

pub struct Family {
    members: Vec<Member>,
    requirements: Vec<Listed>,
}

#[derive(Clone)]
pub struct Listed {
    pub requirement: Requirement,
    /// Helm rewrites `import-values` into a form that it does not read again.
    pub has_imported: bool,
}

pub fn fits(range: &str, version: &str) -> bool {
    Constraint::parse(range).is_ok_and(|range| Version::parse(version).is_ok_and(|version| range.accepts(&version)))
}

impl std::ops::Index<MemberId> for Family {
    type Output = Member;

    fn index(&self, id: MemberId) -> &Member {
        &self.members[id]
    }
}

impl Family {
    /// Applies aliases, conditions and tags from the top down, then `import-values` from the bottom up.
    pub fn settle(chart: &Arc<Chart>, user: &Map, machine: &Machine, warnings: &mut Warnings) -> Result<Family> {
        let mut family = Family { members: Vec::new(), requirements: Vec::new() };
        family.adopt(chart, None);
        family.choose_members(ROOT, &Dict::view(user.clone()), "", machine, warnings)?;
        family.import_values(ROOT, machine, warnings)?;
        Ok(family)
    }

    /// Changes what templates see of a member's `Chart.yaml`.
    pub fn change_metadata(&mut self, id: MemberId, change: impl FnOnce(&mut Metadata)) {
        change(&mut Arc::make_mut(&mut self.members[id].chart).metadata);
    }

    /// `top/charts/sub`, by names and not by folders.
    pub fn path(&self, id: MemberId) -> String {
        let member = &self[id];
        member
            .parent
            .map_or_else(|| member.name.clone(), |parent| [&self.path(parent), "/charts/", &member.name].concat())
    }

    /// What is left of the chart's list of dependencies.
    pub fn requirements(&self, id: MemberId) -> Option<Vec<Listed>> {
        Some(self[id].requirements.as_ref()?.iter().map(|index| self.requirements[*index].clone()).collect())
    }

    fn adopt(&mut self, chart: &Arc<Chart>, parent: Option<MemberId>) -> MemberId {
        let listed = |requirement: &Requirement| Listed { requirement: requirement.clone(), has_imported: false };
        let requirements = chart.metadata.dependencies.as_ref().map(|all| self.list(all.iter().map(listed).collect()));
        let (name, defaults) = (chart.metadata.name.clone(), chart.defaults.clone());
        let id = self.add(Member { chart: chart.clone(), name, defaults, children: Vec::new(), parent, requirements });
        self.members[id].children = chart.subcharts.iter().map(|subchart| self.adopt(subchart, Some(id))).collect();
        id
    }

    fn add(&mut self, member: Member) -> MemberId {
        self.members.push(member);
        self.members.len() - 1
    }

    fn list(&mut self, entries: Vec<Listed>) -> Vec<usize> {
        let first = self.requirements.len();
        self.requirements.extend(entries);
        (first..self.requirements.len()).collect()
    }

    fn set_children(&mut self, id: MemberId, children: Vec<MemberId>) {
        children.iter().for_each(|child| self.members[*child].parent = Some(id));
        self.members[id].children = children;
    }

    /// A copy of a subchart for one entry of its parent's list.
    fn instantiate(&mut self, original: MemberId, name: String, machine: &Machine) -> Result<MemberId> {
        // Aliases of aliases multiply.
        machine.budget.limits().check(Limit::Applications, self.members.len(), "the charts of one release grow")?;
        let id = self.add(Member { name, ..self[original].clone() });
        if machine.helm.aliases_are_independent() {
            self.members[id].requirements = self.requirements(original).map(|entries| self.list(entries));
            let children = self[id].children.clone().into_iter().map(|child| self.add(self[child].clone())).collect();
            self.set_children(id, children);
        }
        Ok(id)
    }

    /// `values` are those of the whole release, in which this chart's lie below `prefix`.
    fn choose_members(
        &mut self,
        id: MemberId,
        values: &Dict,
        prefix: &str,
        machine: &Machine,
        warnings: &mut Warnings,
    ) -> Result<()> {
        let Some(mut listed) = self[id].requirements.clone() else { return Ok(()) };
        let answers = |family: &Family, child: MemberId, entry: usize| {
            let wanted = &family.requirements[entry].requirement;
            family[child].name == wanted.name && fits(&wanted.version, &family[child].chart.metadata.version)
        };
        let present = self[id].children.clone();
        let mut children: Vec<_> =
            present.iter().copied().filter(|child| !listed.iter().any(|entry| answers(self, *child, *entry))).collect();
        for &entry in &listed {
            let name = self.requirements[entry].requirement.final_name().to_owned();
            if let Some(&original) = present.iter().find(|child| answers(self, **child, entry)) {
                children.push(self.instantiate(original, name.clone(), machine)?);
            }
            self.requirements[entry].requirement.name = name;
        }
        self.set_children(id, children.clone());

        let values = if self.has_switches(id) { self.coalesced_copy(id, values, machine)? } else { values.clone() };
        for &entry in &listed {
            let requirement = &mut self.requirements[entry].requirement;
            requirement.enabled = is_enabled(requirement, &values, prefix, warnings);
        }
        let is_off = |name: &str| {
            listed
                .iter()
                .map(|entry| &self.requirements[*entry].requirement)
                .any(|entry| !entry.enabled && entry.name == name)
        };
        children.retain(|child| !is_off(&self[*child].name));
        listed.retain(|entry| self.requirements[*entry].requirement.enabled);
        for &child in &children {
            self.choose_members(child, &values, &format!("{prefix}{}.", self[child].name), machine, warnings)?;
        }
        self.members[id].requirements = Some(listed).filter(|listed| !listed.is_empty());
        self.set_children(id, children);
        Ok(())
    }

    /// Whether a condition or a tag at or below this chart needs the values.
    fn has_switches(&self, id: MemberId) -> bool {
        let is_switched = |entry: &Requirement| !entry.condition.is_empty() || entry.tags.is_some();
        self[id].chart.metadata.dependencies.iter().flatten().any(is_switched)
            || self[id].children.iter().any(|child| self.has_switches(*child))
    }

    fn coalesced_copy(&self, id: MemberId, values: &Dict, machine: &Machine) -> Result<Dict> {
        let copy = deep_copy(&values.clone().into(), &machine.budget)?.as_dict().cloned().unwrap_or_else(Dict::new);
        Coalescer::new(machine, &mut Warnings::new()).chart(self, id, &copy, Nulls::Delete)?;
        Ok(copy)
    }

    fn import_values(&mut self, id: MemberId, machine: &Machine, warnings: &mut Warnings) -> Result<()> {
        for child in self[id].children.clone() {
            self.import_values(child, machine, warnings)?;
        }
        let Some(listed) = self[id].requirements.clone() else { return Ok(()) };
        let mut unheard = Warnings::new();
        let mut coalescer = Coalescer::new(machine, &mut unheard);
        let (merged, imported) = (Dict::new(), Dict::new());
        coalescer.chart(self, id, &merged, Nulls::Keep)?;
        for entry in listed {
            let Listed { requirement, has_imported } = &mut self.requirements[entry];
            let entries = requirement.import_values.take().filter(|_| !std::mem::replace(has_imported, true));
            let imports: Vec<_> = entries.iter().flatten().filter_map(import_paths).collect();
            for (child, parent) in &imports {
                let Some(Val::Dict(table)) = find(&merged, &format!("{}.{child}", requirement.name)) else {
                    warnings.push(
                        error!("`import-values` finds no map `{child}` in `{}`", requirement.name)
                            .at_span(requirement.origin),
                    );
                    continue;
                };
                let keys = parent.rsplit('.').filter(|_| parent != ".");
                let nested = keys.fold(table, |inner, key| Dict::from_iter([(key, inner)]));
                coalescer.tables(&imported, &nested, Nulls::Keep)?;
            }
            let as_map =
                |(child, parent): (String, String)| Map::new().with("child", child).with("parent", parent).into();
            requirement.import_values =
                Some(imports.into_iter().map(as_map).collect()).filter(|all: &Vec<Value>| !all.is_empty());
        }
        let merged = if imported.len() == 0 { merged.into() } else { deep_copy(&merged.into(), &machine.budget)? };
        if let Val::Dict(merged) = &merged {
            coalescer.tables(merged, &imported, Nulls::Keep)?;
        }
        self.members[id].defaults =
            freeze(&merged, Encoding::Json, &machine.budget)?.as_map().cloned().unwrap_or_default();
        Ok(())
    }
}

/// The path in the subchart and the path in its parent.
fn import_paths(entry: &Value) -> Option<(String, String)> {
    let path = |key: &str| entry.dig(key).as_str().unwrap_or("<nil>").to_owned();
    match entry {
        Value::Str(export) => Some((format!("exports.{export}"), ".".into())),
        Value::Map(_) => Some((path("child"), path("parent"))),
        _ => None,
    }
}

fn find(values: &Dict, path: &str) -> Option<Val> {
    path.split('.').try_fold(Val::Dict(values.clone()), |here, key| here.as_dict()?.get(key))
}

/// The first path of the condition that holds a boolean decides. Failing that, one true tag beats any false ones.
fn is_enabled(requirement: &Requirement, values: &Dict, prefix: &str, warnings: &mut Warnings) -> bool {
    let mut switch = |path: String, value: Option<Val>| match value? {
        Val::Bool(on) => Some(on),
        Val::Dict(_) => None,
        other => {
            let error =
                error!("`{path}` is {}, so it does not switch `{}` on or off", other.describe(), requirement.name);
            warnings.push(error.at_span(requirement.origin).hint("write `true` or `false`, without quotes"));
            None
        }
    };
    let mut paths =
        requirement.condition.trim().split(',').filter(|path| !path.is_empty()).map(|path| [prefix, path].concat());
    if let Some(decided) = paths.find_map(|path| switch(path.clone(), find(values, &path))) {
        return decided;
    }
    let tag = |name: &String| values.get("tags")?.as_dict()?.get(name);
    let tags: Vec<bool> =
        requirement.tags.iter().flatten().filter_map(|name| switch(format!("tags.{name}"), tag(name))).collect();
    tags.is_empty() || tags.contains(&true)
}

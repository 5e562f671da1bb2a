//! Runs the templates of a release. All charts share one namespace, and files run in a fixed order on one thread,
//! because each sees what those before it wrote to the values.

use std::cmp::Reverse;
use std::rc::Rc;

use super::api_versions::ApiVersions;
use super::chart::{FILES_WORTH_A_THREAD, TemplateFile};
use super::family::{Family, MemberId, ROOT};
use super::objects::{self, ReadFailure};
use super::{Dependence, Release};
use crate::model::{FastMap, Map, Result, Text, parallel};
use crate::templating::cells::{Dict, DictKind, Encoding, Val, freeze};
use crate::templating::observer::{Cause, KeyId};
use crate::templating::{Machine, Observer, Trace};

pub struct Engine<'a> {
    machine: Machine,
    family: &'a Family,
    release: &'a Release,
    /// In the order of parsing and running.
    entries: Vec<Entry<'a>>,
    scopes: Vec<Scope>,
    read_failure: ReadFailure,
    apis: Rc<ApiVersions>,
    /// For each file that has run under an observer, by its name.
    traces: FastMap<Text, Trace>,
}

struct Entry<'a> {
    name: Text,
    file: &'a TemplateFile,
    scope: usize,
    is_jinja: bool,
}

/// What the files of one chart share.
struct Scope {
    member: MemberId,
    root: Dict,
    base_path: Text,
    /// The conditions under which the chart takes part, for an observer.
    switches: Cause,
}

/// Where a chart stands in its release, for an observer.
#[derive(Clone, Copy)]
struct Position {
    /// The key of its values.
    key: KeyId,
    switches: Cause,
}

impl<'a> Engine<'a> {
    pub fn new(machine: Machine, family: &'a Family, values: &Dict, release: &'a Release) -> Self {
        let release_object = Dict::from_iter([
            ("Name", Val::from(&release.name)),
            ("Namespace", release.effective_namespace().into()),
            ("IsUpgrade", release.is_upgrade.into()),
            ("IsInstall", (!release.is_upgrade).into()),
            ("Revision", Val::int(release.revision.unwrap_or(1))),
            ("Service", "Helm".into()),
        ]);
        let with_helms_own = Some(machine.helm).filter(|_| !release.has_only_listed_apis);
        let apis = Rc::new(ApiVersions::new(with_helms_own, release.capabilities.api_versions.clone()));
        let capabilities = release.capabilities.to_object(machine.helm, apis.clone());
        let shared = [("Release", release_object.into()), ("Capabilities", capabilities)];
        let mut engine = Engine {
            machine,
            family,
            release,
            entries: Vec::new(),
            scopes: Vec::new(),
            read_failure: ReadFailure::default(),
            apis,
            traces: FastMap::default(),
        };
        engine.add_chart(ROOT, values, &shared, Position { key: KeyId::ROOT, switches: Cause::NONE });
        // The deepest path comes first, then reverse byte order. Of two files under one name, the later stays.
        engine.entries.reverse();
        engine
            .entries
            .sort_by_cached_key(|entry| Reverse((memchr::memchr_iter(b'/', &entry.name).count(), entry.name.clone())));
        engine.entries.dedup_by(|a, b| a.name == b.name);
        engine
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// What the files that have run depended on, beside the chart and its values.
    pub fn dependence(&self) -> Dependence {
        Dependence { apis: self.apis.questions(), is_unsettled: self.machine.is_unsettled.get() }
    }

    /// For each chart, the conditions under which it takes part. Only an observer knows any.
    pub fn switches(&self) -> FastMap<MemberId, Cause> {
        self.scopes.iter().map(|scope| (scope.member, scope.switches)).collect()
    }

    /// The observer, if the machine has one, and the traces of the files that have run.
    pub fn into_observer(self) -> Option<(Box<Observer>, FastMap<Text, Trace>)> {
        Some((self.machine.observer?, self.traces))
    }

    /// The position of a subchart of the chart `parent`, which is at `above`.
    fn position_of(&mut self, child: MemberId, parent: MemberId, above: Position) -> Position {
        let Some(observer) = &mut self.machine.observer else { return above };
        let name = self.family[child].name.as_str();
        let mut position = Position { key: observer.causes.keys.below(above.key, [name]), ..above };

        let listed = self.family.requirements(parent).unwrap_or_default();
        for entry in listed.iter().map(|listed| &listed.requirement).filter(|entry| entry.name == name) {
            let keys = &mut observer.causes.keys;
            let paths = entry.condition.trim().split(',').filter(|path| !path.is_empty());
            let mut switches: Vec<KeyId> = paths.map(|path| keys.below(above.key, path.split('.'))).collect();
            switches.extend(entry.tags.iter().flatten().map(|tag| keys.below(KeyId::ROOT, ["tags", tag])));
            if !switches.is_empty() {
                let own = observer.switch(entry.origin.place(), &switches);
                position.switches = observer.causes.union(position.switches, own);
            }
        }
        position
    }

    fn add_chart(&mut self, id: MemberId, values: &Dict, shared: &[(&str, Val)], position: Position) -> Dict {
        let (family, helm) = (self.family, self.machine.helm);
        let member = &family[id];
        let subcharts = Dict::new();
        for &child in &member.children {
            let own = values.get(&family[child].name).and_then(|own| own.as_dict().cloned()).unwrap_or_else(Dict::new);
            let position = self.position_of(child, id, position);
            subcharts.insert(&family[child].name, self.add_chart(child, &own, shared, position));
        }
        let own = [
            ("Values", values.as_kind(DictKind::Values(helm)).into()),
            ("Chart", objects::chart(family, id, helm)),
            ("Files", objects::files(&member.chart, &self.machine.world, &self.read_failure)),
            ("Subcharts", subcharts.into()),
        ];
        let root: Dict = own.into_iter().chain(shared.iter().cloned()).collect();
        if let Some(observer) = &mut self.machine.observer {
            observer.add_chart(&root, position.key);
        }
        let path = family.path(id);
        for file in
            member.chart.templates.iter().filter(|file| file.is_partial() || !member.chart.metadata.is_library())
        {
            let name = [&path, "/", &file.file.name].concat().into();
            self.entries.push(Entry {
                name,
                file,
                scope: self.scopes.len(),
                is_jinja: file.is_jinja() && self.release.jinja.is_some(),
            });
        }
        self.scopes.push(Scope {
            member: id,
            root: root.clone(),
            base_path: format!("{path}/templates").into(),
            switches: position.switches,
        });
        root
    }

    /// A file keeps its error for when it is added.
    fn parse_on_spare_cores(&self) {
        let (library, limits) = (self.machine.library, self.machine.world.limits());
        let waiting = self.entries.iter().filter(|entry| !entry.is_jinja && !entry.file.is_parsed());
        let files: Vec<_> = waiting.map(|entry| entry.file).collect();
        parallel::map_if(files.len() >= FILES_WORTH_A_THREAD, &files, |file| drop(file.parsed(library, limits)));
    }

    /// Leaves out each file whose name is not wanted, as if the chart did not have it. Partials always stay.
    pub fn keep_only(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.entries.retain(|entry| entry.file.is_partial() || is_wanted(&entry.name.lossy()));
    }

    /// Each file's name and output, without partials and notes.
    pub fn run(&mut self) -> Result<Vec<(Text, Text)>> {
        let mut outputs = self.run_with_notes()?;
        outputs.retain(|(name, _)| !name.ends_with(b"NOTES.txt"));
        Ok(outputs)
    }

    /// Each file's name and output, without partials.
    pub fn run_with_notes(&mut self) -> Result<Vec<(Text, Text)>> {
        self.parse_on_spare_cores();
        self.define_all()?;
        let mut outputs = Vec::with_capacity(self.entries.len());
        let mut total = 0;
        for index in 0..self.entries.len() {
            let Some(output) = self.run_file(index)? else { continue };
            total += output.len();
            self.machine.budget.allow(total)?;
            outputs.push((self.entries[index].name.clone(), output));
        }
        Ok(outputs)
    }

    fn define_all(&mut self) -> Result<()> {
        for entry in self.entries.iter().filter(|entry| !entry.is_jinja) {
            let template = entry.file.parsed(self.machine.library, self.machine.world.limits())?;
            self.machine.add(entry.name.clone(), template);
        }
        Ok(())
    }

    fn run_file(&mut self, index: usize) -> Result<Option<Text>> {
        let entry = &self.entries[index];
        if entry.file.is_partial() {
            return Ok(None);
        }
        let (scope, kind) = (&self.scopes[entry.scope], DictKind::Values(self.machine.helm));
        let about_file = Dict::from_iter([("Name", entry.name.clone()), ("BasePath", scope.base_path.clone())]);
        scope.root.insert("Template", about_file.as_kind(kind));
        let root = Val::Dict(scope.root.as_kind(kind));
        let mut trace = self.machine.observer.as_mut().map(|observer| {
            observer.begin_file(scope.switches);
            Trace::default()
        });
        let output = match entry.is_jinja {
            true => self.run_jinja(index, root, trace.as_mut()),
            false => self.machine.render(&entry.name, root, trace.as_mut()),
        };
        if let Some(trace) = trace {
            self.traces.insert(self.entries[index].name.clone(), trace);
        }
        self.read_failure.take().map_or(output, Err).map(Some)
    }

    fn run_jinja(&mut self, index: usize, root: Val, trace: Option<&mut Trace>) -> Result<Text> {
        let (entry, family) = (&self.entries[index], self.family);
        let scope = &self.scopes[entry.scope];
        let jinja = family[scope.member].chart.jinja(self.machine.library, self.machine.world.limits())?;
        let mut variables = self.jinja_variables(scope)?;
        // Making these counts as going through all of the cluster's APIs.
        if jinja.mentions("capabilities") {
            variables.insert("capabilities", self.jinja_capabilities(scope)?);
        }
        self.machine.enter_file(&entry.name);
        jinja.render(entry.file.name_in_folder(), &mut self.machine, &variables, root, trace)
    }

    /// Made anew for each file, so that `values` shows what Go templates have written so far.
    fn jinja_variables(&self, scope: &Scope) -> Result<Map> {
        let frozen = |value: Val| freeze(&value, Encoding::Json, &self.machine.budget);
        let (release, extra) = (self.release, self.release.jinja.clone().unwrap_or_default());
        let about_release = Map::new()
            .with("name", &release.name)
            .with("namespace", release.effective_namespace())
            .with("isInstall", !release.is_upgrade)
            .with("isUpgrade", release.is_upgrade)
            .with("revision", release.revision.unwrap_or(1))
            .with("service", "Helm");
        Ok(Map::new()
            .with("values", frozen(scope.root.get("Values").unwrap_or_default())?)
            .with("facts", extra.facts)
            .with("env", extra.env)
            .with("release", about_release)
            .with("chart", frozen(objects::chart_as_written(self.family, scope.member).into())?))
    }

    fn jinja_capabilities(&self, scope: &Scope) -> Result<Map> {
        let capabilities = scope.root.get("Capabilities").unwrap_or_default();
        let capabilities = freeze(&capabilities, Encoding::Json, &self.machine.budget)?;
        Ok(Map::new()
            .with("kubeVersion", capabilities.dig("KubeVersion.Version").clone())
            .with("apiVersions", capabilities.dig("APIVersions").clone())
            .with("helmVersion", capabilities.dig("HelmVersion.version").clone()))
    }
}

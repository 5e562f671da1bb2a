//! Runs beside an [instrumented](super::instrument) template, and tells the machine's observer what it does.
//!
//! minijinja captures the output of macros and blocks in buffers of its own. So what is written is first only
//! logged, and each log is lined up with its text once that is complete.

use std::sync::Arc;

use minijinja::Value as Jinja;

use super::data::{data_of, key_of};
use super::edits::Edits;
use super::inputs::{Input, Inputs, Looped, identity};
use super::instrument::{Hook, Site};
use super::{File, Files};
use crate::model::{FastMap, Text};
use crate::templating::Observer;
use crate::templating::cells::Val;
use crate::templating::observer::{Cause, KeyId, Lineage, Piece, PieceKind, Point, Spot, Step};

/// The state of one observed run.
pub struct Observing {
    files: Files,
    sites: Arc<[Site]>,
    /// For each file, its index in the observer.
    sources: Vec<u32>,
    /// The running template's frame is the last.
    frames: Vec<Frame>,
    /// What the companions of variables refer to.
    lineages: Vec<Lineage>,
    /// By their name: the attributes of namespaces, and the variables that a file exports.
    shared: FastMap<String, Cause>,
}

/// A template, a macro, or a block whose output is captured.
#[derive(Default)]
struct Frame {
    /// The conditions under which it was entered, and those of the tag that is running.
    outer_guard: Cause,
    guard: Cause,
    site: usize,
    inputs: Inputs,
    /// What the inline tests that are running have put aside.
    suspended: Vec<Inputs>,
    /// The conditions inside each block that has started, by its site.
    blocks: FastMap<usize, Cause>,
    loops: FastMap<usize, Looped>,
    arguments: Vec<Input>,
    log: Vec<Written>,
}

enum Written {
    Text {
        site: usize,
        guard: Cause,
    },
    /// `text` is the value's placeholder, or the value if that is YAML already.
    Value {
        text: String,
        value: Val,
        lineage: Lineage,
        spot: Spot,
        guard: Cause,
    },
    Skipped {
        indent: Option<u16>,
        conditions: Cause,
    },
}

impl Observing {
    pub fn new(files: &Files, sites: &Arc<[Site]>, observer: &mut Observer) -> Observing {
        for (position, file) in files.values().enumerate() {
            let own = (0..).zip(sites.iter()).filter(|(_, site)| site.file == position && site.is_point);
            let point = |(index, site): (u32, &Site)| Point {
                index,
                range: file.place(site.range.clone()).range,
                is_test: site.is_test,
            };
            let points: Vec<Point> = own.map(point).filter(|point| !point.range.is_empty()).collect();
            observer.add_file(&file.source, move || points.clone());
        }
        Observing {
            files: files.clone(),
            sites: sites.clone(),
            sources: files.values().map(|file| observer.index_of(&file.source)).collect(),
            frames: vec![Frame { outer_guard: observer.guard, guard: observer.guard, ..Frame::default() }],
            lineages: Vec::new(),
            shared: FastMap::default(),
        }
    }

    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the template's own frame stays")
    }

    fn file_of(&self, site: usize) -> &File {
        &self.files[self.sites[site].file]
    }

    fn spot_of(&self, site: usize) -> Spot {
        let Site { file, range, .. } = &self.sites[site];
        Spot::new(self.sources[*file], self.file_of(site).place(range.clone()).range)
    }

    /// Where the tag that is running stands, and under which conditions.
    pub fn position(&mut self) -> (Spot, Cause) {
        let Frame { site, guard, .. } = *self.frame();
        (self.spot_of(site), guard)
    }

    /// Counts a run of a site, and returns the conditions that it stands under.
    fn reach(&mut self, site: usize, observer: &mut Observer) -> Cause {
        observer.source = self.sources[self.sites[site].file];
        observer.count(site as u32);
        let outer = self.sites[site].outer;
        let frame = self.frame();
        outer.and_then(|outer| frame.blocks.get(&outer).copied()).unwrap_or(frame.outer_guard)
    }

    fn companion(&mut self, lineage: Lineage) -> Jinja {
        self.lineages.push(lineage);
        Jinja::from(self.lineages.len() - 1)
    }

    fn lineage_in(&self, companion: &Jinja) -> Lineage {
        companion.as_usize().and_then(|index| self.lineages.get(index)).cloned().unwrap_or_default()
    }

    /// `None` for a call that the instrumentation did not write.
    pub fn hook(&mut self, hook: Hook, site: usize, arguments: &[Jinja], observer: &mut Observer) -> Option<Jinja> {
        let sites = self.sites.clone();
        let about = sites.get(site)?;
        let value = arguments.last().cloned().unwrap_or_default();
        match hook {
            Hook::Text => {
                let guard = self.reach(site, observer);
                self.frame().log.push(Written::Text { site, guard });
            }
            Hook::Tag => self.start_tag(site, arguments, observer),
            Hook::Test => {
                let reads = self.frame().inputs.conditions(observer);
                self.open_block(site, value.is_true(), reads, observer);
            }
            Hook::InlineTestStart => {
                // The test may name any of the variables that were announced, so it keeps them.
                let frame = self.frame();
                let variables = frame.inputs.list.iter().take(about.looks_inside.len()).cloned().collect();
                frame
                    .suspended
                    .push(std::mem::replace(&mut frame.inputs, Inputs { list: variables, ..Inputs::default() }));
            }
            Hook::InlineTest => {
                let spot = self.spot_of(site);
                let frame = self.frame();
                let outer = frame.suspended.pop()?;
                let reads = std::mem::replace(&mut frame.inputs, outer).conditions(observer);
                let reads = observer.causes.keys_read(reads);
                let test = observer.causes.under_test(spot, value.is_true(), reads);
                frame.inputs.tests = observer.causes.union(frame.inputs.tests, test);
            }
            Hook::Round | Hook::NoRound => self.start_loop(site, hook == Hook::Round, observer),
            Hook::End => self.end_block(site, observer),
            Hook::Assigned => {
                let frame = self.frame();
                let lineage = frame.inputs.lineage_of(&value, observer);
                let lineage = observer.joined(lineage, frame.guard);
                let cause = observer.surface(&Val::Nil, &lineage);
                self.share(about, cause, observer);
                return Some(self.companion(lineage));
            }
            Hook::Item => {
                let frame = self.frame();
                let lineage = frame.loops.get(&site)?.lineage_of(&value, &frame.inputs);
                return Some(self.companion(lineage));
            }
            Hook::Parameter => {
                let wanted = identity(&value);
                let given = self.frame().arguments.iter().filter(|argument| identity(&argument.value) == wanted);
                let lineage = given.map(|argument| argument.lineage.clone()).reduce(|one, other| {
                    let cause = observer.surface(&Val::Nil, &other);
                    observer.joined(one, cause)
                });
                return Some(self.companion(lineage.unwrap_or_default()));
            }
            Hook::Spared => {
                let conditions = self.frame().blocks.get(&site).copied().unwrap_or_default();
                let lineage = observer.joined(self.lineage_in(&value), conditions);
                return Some(self.companion(lineage));
            }
            Hook::Enter => self.enter(Vec::new()),
            Hook::Leave => {
                let log = self.leave();
                self.frame().log.extend(log);
            }
        }
        Some(value)
    }

    fn start_tag(&mut self, site: usize, variables: &[Jinja], observer: &mut Observer) {
        let guard = self.reach(site, observer);
        let about = &self.sites[site];
        let mut inputs = Inputs::default();
        for ([value, companion], is_holder) in variables.as_chunks().0.iter().zip(&about.looks_inside) {
            let mut lineage = self.lineage_in(companion);
            lineage.key = key_of(value).or(lineage.key);
            inputs.list.push(Input { value: value.clone(), lineage, is_holder: *is_holder });
        }
        for cause in about.shared.iter().filter_map(|name| self.shared.get(name)) {
            inputs.list.push(Input::new(Jinja::from(Vec::<Jinja>::new()), Lineage::of_cause(*cause)));
        }

        let frame = self.frame();
        frame.site = site;
        frame.guard = guard;
        frame.inputs = inputs;
    }

    fn share(&mut self, site: &Site, cause: Cause, observer: &mut Observer) {
        for name in &site.shares {
            let known = self.shared.entry(name.clone()).or_default();
            *known = observer.causes.union(*known, cause);
        }
    }

    fn open_block(&mut self, site: usize, holds: bool, reads: Cause, observer: &mut Observer) {
        observer.source = self.sources[self.sites[site].file];
        let test = observer.test(site as u32, self.spot_of(site), holds, reads);
        let block = self.sites[site].chain.unwrap_or(site);
        let frame = self.frame();
        frame.blocks.insert(block, observer.causes.union(frame.guard, test));
    }

    /// Does nothing but in the first round, when the loop's own tag was the last to run.
    fn start_loop(&mut self, site: usize, has_rounds: bool, observer: &mut Observer) {
        if self.frame().site != site {
            return;
        }
        let looped = std::mem::take(&mut self.frame().inputs).into_loop(observer);
        self.open_block(site, has_rounds, looped.conditions, observer);
        self.frame().loops.insert(site, looped);
    }

    fn end_block(&mut self, site: usize, observer: &mut Observer) {
        let sites = self.sites.clone();
        let about = &sites[site];
        if about.is_loop {
            self.start_loop(site, false, observer);
        }

        let frame = self.frame();
        let conditions = frame.blocks.get(&site).copied().unwrap_or_default();
        if let Some(indent) = about.output {
            frame.log.push(Written::Skipped { indent, conditions });
        }
        // The rest of the loop stands under the conditions of a `break` or a `continue`.
        if about.exits.is_some() {
            for outer in
                std::iter::successors(about.outer, |outer| sites[*outer].outer.filter(|_| Some(*outer) != about.exits))
            {
                let known = frame.blocks.entry(outer).or_default();
                *known = observer.causes.union(*known, conditions);
            }
        }
        self.share(about, conditions, observer);
    }

    /// Notes that the tag has looked up `step` in the collection at `holder`, and returns the lineage of what it found.
    pub fn look_up(&mut self, holder: KeyId, step: Step, observer: &mut Observer) -> Lineage {
        let key = observer.causes.keys.child(holder, step);
        observer.causes.keys.usage(key).is_looked_up = true;
        let chosen = self.frame().inputs.open(holder);
        observer.joined(Lineage::of_key(key), chosen)
    }

    pub fn note_listed(&mut self, key: KeyId, observer: &mut Observer) {
        observer.note_listed(&Lineage::of_key(key));
        let listed = &mut self.frame().inputs.listed;
        if !listed.contains(&key) {
            listed.push(key);
        }
    }

    pub fn add_input(&mut self, value: Jinja, lineage: Lineage) {
        self.frame().inputs.list.push(Input::new(value, lineage));
    }

    /// The lineage of each argument of a call.
    pub fn arguments(&mut self, values: &[Jinja], observer: &mut Observer) -> Vec<Lineage> {
        let inputs = &self.frame().inputs;
        values.iter().map(|value| inputs.lineage_among(value, values, observer)).collect()
    }

    /// Starts a macro with these arguments, a captured block or an included file.
    pub fn enter(&mut self, arguments: Vec<Input>) {
        let Frame { site, guard, .. } = *self.frame();
        // A captured block lies inside the blocks around it.
        let blocks = self.frame().blocks.clone();
        self.frames.push(Frame { outer_guard: guard, guard, site, arguments, blocks, ..Frame::default() });
    }

    fn leave(&mut self) -> Vec<Written> {
        if self.frames.len() > 1 { self.frames.pop().unwrap_or_default().log } else { Vec::new() }
    }

    /// Ends a macro or a captured block. The guard's `edits` turn its `output` into `result`.
    pub fn finish_capture(&mut self, output: &str, edits: &Edits, result: &Jinja, observer: &mut Observer) {
        let log = self.leave();
        let text = result.as_str().unwrap_or_default();
        let pieces = self.pieces(log, output, edits, text, observer);
        self.add_input(result.clone(), observer.of_text(text.as_bytes(), pieces));
    }

    /// Ends a macro that is one expression, and so gives that expression's value.
    pub fn finish_expression(&mut self, result: &Jinja, observer: &mut Observer) {
        let mut causes = Vec::new();
        for written in self.leave() {
            match written {
                Written::Value { value, lineage, guard, .. } => {
                    causes.extend([observer.whole(&value, &lineage), guard])
                }
                Written::Text { guard: cause, .. } | Written::Skipped { conditions: cause, .. } => causes.push(cause),
            }
        }
        self.add_input(result.clone(), Lineage::of_cause(observer.causes.union_of(causes)));
    }

    /// Ends the template. The guard's `edits` turn its `output` into `text`.
    pub fn finish(&mut self, output: &str, edits: &Edits, text: &str, observer: &mut Observer) -> Vec<Piece> {
        let log = std::mem::take(&mut self.frame().log);
        self.pieces(log, output, edits, text, observer)
    }

    /// The lineage of a value that the running tag is about to print.
    pub fn lineage_of(&mut self, value: &Jinja, observer: &mut Observer) -> Lineage {
        self.frame().inputs.lineage_of(value, observer)
    }

    /// Notes that the running tag has written `text` for a value.
    pub fn print(&mut self, text: &str, value: &Jinja, lineage: Lineage) {
        let (spot, guard) = self.position();
        let value = data_of(value).map_or(Val::Nil, |data| Val::thaw(&data));
        self.frame().log.push(Written::Value { text: text.to_owned(), value, lineage, spot, guard });
    }

    /// Lines a log up with the `output` that it stands for, and moves it to where `edits` put that in `text`.
    fn pieces(
        &self,
        log: Vec<Written>,
        output: &str,
        edits: &Edits,
        text: &str,
        observer: &mut Observer,
    ) -> Vec<Piece> {
        let offsets = edits.offsets();
        let mut pieces = vec![Piece::loose(0, Cause::NONE)];
        let mut end = 0;
        for written in log {
            // White space is not logged, since the tags around it may remove it.
            let start = output.len() - output[end..].trim_start().len();
            let first = pieces.len();
            match written {
                Written::Skipped { indent, conditions } => {
                    pieces.push(Piece::new(offsets.after(end), PieceKind::Skipped { indent }, Spot::NONE, conditions));
                }
                Written::Text { site, guard } => {
                    let own = &self.file_of(site).text[self.sites[site].range.clone()];
                    if !output[start..].starts_with(own) {
                        continue;
                    }
                    // An edit may swallow the start of a text, but never a line break.
                    let whole = Piece::new(start, PieceKind::Copied, self.spot_of(site), guard);
                    let lines = [0].into_iter().chain(own.match_indices('\n').map(|(at, _)| at));
                    pieces.extend(lines.map(|at| whole.rest_from(start + at).moved_to(offsets.after(start + at))));
                    end = start + own.len();
                }
                Written::Value { text: own, value, mut lineage, spot, guard } => {
                    if !output[start..].starts_with(own.trim()) || own.trim().is_empty() {
                        let cause = observer.surface(&Val::Nil, &lineage);
                        let cause = observer.causes.union(cause, guard);
                        pieces.push(Piece::new(
                            offsets.after(end),
                            PieceKind::Skipped { indent: None },
                            Spot::NONE,
                            cause,
                        ));
                        continue;
                    }
                    end = start + own.trim().len();
                    let range = offsets.after(start)..offsets.after(end);
                    let mut lead = own.len() - own.trim_start().len();

                    // The guard has written a map or a list as YAML, in which each field has a key of its own.
                    if value.is_true() {
                        lead = range.start - text[..range.start].rfind('\n').map_or(0, |line_break| line_break + 1);
                        let yaml = Text::from(" ".repeat(lead) + &text[range.clone()]);
                        lineage = observer.encoded(&yaml, &value, &lineage);
                    } else if lineage.pieces().is_empty() {
                        lead = 0;
                    }
                    observer.print_into(&mut pieces, 0, spot, &value, &lineage, guard);
                    for piece in &mut pieces[first..] {
                        let start = (range.start + piece.start().saturating_sub(lead)).min(range.end);
                        *piece = piece.rest_from(lead).moved_to(start);
                    }
                }
            }
        }
        pieces.sort_by_key(Piece::start);
        pieces
    }
}

//! The lineage of each function's result. A function that is not named here depends on all of all its arguments.

use bstr::ByteSlice;

use super::data::Changes;
use super::text::reshaped;
use super::{Cause, Lineage, Observer, Piece, Spot, decisions};
use crate::model::{FastMap, Result, Text};
use crate::templating::Machine;
use crate::templating::cells::{Dict, Val};
use crate::templating::functions::{Args, Function};

/// One call, after it has returned.
struct Called<'a> {
    name: &'static str,
    spot: Spot,
    values: &'a [Val],
    lineages: &'a [Lineage],
    result: &'a Val,
}

impl Called<'_> {
    fn arguments(&self) -> impl DoubleEndedIterator<Item = (&Val, &Lineage)> + ExactSizeIterator {
        self.values.iter().zip(self.lineages)
    }
}

impl Machine {
    /// Calls a function whose arguments have these lineages, and leaves its result's as the observer's last.
    pub(in crate::templating) fn call_observed(
        &mut self,
        function: &Function,
        args: Args<'_>,
        lineages: Vec<Lineage>,
        spot: Spot,
    ) -> Result<Val> {
        let name = function.name();
        let values = args.values().to_vec();
        let file = self.file.clone();
        let observer = self.observing();
        observer.note_unsettled(name, &file, spot);
        observer.captured = None;
        // This is the dot of what `include` and `tpl` run.
        observer.last = lineages.last().cloned().unwrap_or_default();
        let outer = std::mem::replace(&mut observer.arguments, lineages);

        let result = function.call(self, args);

        let observer = self.observing();
        let lineages = std::mem::replace(&mut observer.arguments, outer);
        if let Ok(result) = &result {
            observer.last = observer.result_of(&Called { name, spot, values: &values, lineages: &lineages, result });
        }
        result
    }
}

impl Observer {
    fn result_of(&mut self, call: &Called<'_>) -> Lineage {
        if !self.follows_values {
            return Lineage::default();
        }
        let Called { values, lineages, .. } = call;
        let known = match (call.name, values) {
            ("include", [name, _]) => {
                let choice = self.choice(name, &lineages[0]);
                self.captured.take().map(|text| self.joined(text, choice))
            }
            // A text without actions is not run, and so takes nothing from its context.
            ("tpl", [text, _]) => self.captured.take().or_else(|| match text.as_text() == call.result.as_text() {
                true => Some(lineages[0].clone()),
                false => Some(Lineage::of_cause(self.surface(text, &lineages[0]))),
            }),

            ("default", [_, ..]) => Some(self.first_true(call, (1..values.len()).take(1).chain([0]))),
            ("coalesce", [_, ..]) => Some(self.first_true(call, 0..values.len())),
            ("ternary", [_, _, test]) => {
                let choice = self.choice(test, &lineages[2]);
                Some(self.joined(lineages[usize::from(!test.is_true())].clone(), choice))
            }
            ("required", [_, _]) => Some(lineages[1].clone()),
            ("AsMap", _) | ("toString", [Val::Str(_)]) => Some(lineages[0].clone()),
            (
                "not" | "empty" | "all" | "any" | "len" | "eq" | "ne" | "kindIs" | "kindOf" | "typeIs" | "typeIsLike"
                | "typeOf",
                _,
            ) => Some(Lineage::of_cause(self.surfaces(call.arguments()))),
            ("until" | "untilStep", _) => {
                let bounds = self.surfaces(call.arguments());
                Some(Lineage::of_cause(self.causes.as_condition(bounds)))
            }

            ("toYaml" | "mustToYaml" | "toYamlPretty" | "YAML", [value])
            | ("toJson" | "mustToJson" | "toPrettyJson" | "mustToPrettyJson" | "toRawJson", [value]) => {
                call.result.as_text().map(|text| self.encoded(text, value, &lineages[0]))
            }
            ("fromYaml" | "fromYamlArray" | "fromJson" | "fromJsonArray" | "mustFromJson", [text]) => {
                Some(self.decoded(text, &lineages[0], call.result))
            }
            ("indent" | "nindent" | "trim" | "trimAll" | "trimPrefix" | "trimSuffix" | "replace", [_, ..]) => {
                self.reworded(call, values.len() - 1)
            }
            ("regexReplaceAll" | "regexReplaceAllLiteral", _) => self.reworded(call, 1),
            ("print" | "printf" | "println" | "cat", _) => self.concatenated(call),

            _ => self.result_on_maps(call).or_else(|| self.result_on_lists(call)),
        };
        let lineage = known.unwrap_or_else(|| Lineage::of_cause(self.wholes(call.arguments())));

        if decisions::reads_content(call.name, values, call.result) {
            let is_text = |(value, _): &(&Val, &Lineage)| matches!(value, Val::Str(_));
            let cause = self.surfaces(call.arguments().filter(is_text));
            self.comparisons.insert((call.spot, cause), ());
        }
        lineage
    }

    fn surfaces<'a>(&mut self, arguments: impl Iterator<Item = (&'a Val, &'a Lineage)>) -> Cause {
        arguments.fold(Cause::NONE, |all, (value, lineage)| {
            let own = self.surface(value, lineage);
            self.causes.union(all, own)
        })
    }

    fn wholes<'a>(&mut self, arguments: impl Iterator<Item = (&'a Val, &'a Lineage)>) -> Cause {
        arguments.fold(Cause::NONE, |all, (value, lineage)| {
            let own = self.whole(value, lineage);
            self.causes.union(all, own)
        })
    }

    /// The arguments as conditions, for those that name or choose what the result is made of.
    fn choices<'a>(&mut self, arguments: impl Iterator<Item = (&'a Val, &'a Lineage)>) -> Cause {
        let cause = self.wholes(arguments);
        self.causes.as_condition(cause)
    }

    /// The first of the arguments at `positions` that is not empty, or else the last. Those before it are conditions.
    fn first_true(&mut self, call: &Called<'_>, positions: impl Iterator<Item = usize>) -> Lineage {
        let mut passed = Cause::NONE;
        let mut chosen = Lineage::default();
        for position in positions {
            chosen = self.joined(call.lineages[position].clone(), passed);
            if call.values[position].is_true() {
                break;
            }
            let emptiness = self.choice(&call.values[position], &call.lineages[position]);
            passed = self.causes.union(passed, emptiness);
        }
        chosen
    }

    /// For a result that is the text at `position` with small changes.
    fn reworded(&mut self, call: &Called<'_>, position: usize) -> Option<Lineage> {
        let lineage = call.lineages.get(position).filter(|lineage| !lineage.pieces().is_empty())?;
        let (old, new) = (call.values[position].as_text()?, call.result.as_text()?);
        let pieces = reshaped(old, lineage.pieces(), new, &mut self.causes)?;
        let others = call.arguments().enumerate().filter(|(at, _)| *at != position).map(|(_, argument)| argument);
        let others = self.wholes(others);
        Some(Lineage::of_pieces(pieces, self.causes.union(lineage.cause, others)))
    }

    /// For a result that holds its arguments one after another. Those with pieces keep them.
    fn concatenated(&mut self, call: &Called<'_>) -> Option<Lineage> {
        let has_pieces = |(_, lineage): &(&Val, &Lineage)| !lineage.pieces().is_empty();
        let text = call.result.as_text().filter(|_| call.arguments().any(|argument| has_pieces(&argument)))?;
        let between = self.wholes(call.arguments().filter(|argument| !has_pieces(argument)));

        let mut pieces = vec![Piece::loose(0, between)];
        let mut end = 0;
        for (value, lineage) in call.arguments().filter(has_pieces) {
            let part = value.as_text()?;
            let start = end + text[end..].find(part)?;
            for piece in lineage.pieces() {
                let cause = self.causes.union(piece.cause, lineage.cause);
                pieces.push(Piece { cause, ..piece.moved_to(start + piece.start()) });
            }
            end = start + part.len();
            pieces.push(Piece::loose(end, between));
        }
        Some(Lineage::of_pieces(pieces, Cause::NONE))
    }

    /// Follows keys and positions down from a value, as far as they lead.
    fn follow(&mut self, start: &Val, lineage: &Lineage, steps: &[Val]) -> (Option<Val>, Lineage) {
        let mut here = Some(start.clone());
        let mut lineage = lineage.clone();
        for step in steps {
            let holder = here.unwrap_or_default();
            (here, lineage) = match (&holder, step) {
                (Val::List(list), Val::Int(index, _)) => {
                    (list.get(*index as usize), self.item(&lineage, *index as usize))
                }
                (_, Val::Str(name)) => {
                    (holder.as_dict().and_then(|dict| dict.get(name)), self.look_up(&holder, &lineage, name))
                }
                _ => (None, Lineage::of_cause(self.surface(&holder, &lineage))),
            };
        }
        (here, lineage)
    }

    fn result_on_maps(&mut self, call: &Called<'_>) -> Option<Lineage> {
        let Called { values, lineages, .. } = call;
        Some(match (call.name, values) {
            ("dict", _) => {
                let dict = call.result.as_dict()?;
                for (pair, lineages) in values.chunks(2).zip(lineages.chunks(2)) {
                    let named = self.choice(&pair[0], &lineages[0]);
                    let entry = self.joined(lineages.get(1).cloned().unwrap_or_default(), named);
                    self.put(dict, pair[0].as_text()?.clone(), entry, call.spot);
                    self.reshape(dict, named);
                }
                Lineage::default()
            }
            ("set" | "unset", [Val::Dict(dict), name @ Val::Str(key), ..]) => {
                let named = self.choice(name, &lineages[1]);
                let decided = self.causes.union(named, self.guard);
                let entry = self.joined(lineages.get(2).cloned().unwrap_or_default(), decided);
                self.put(dict, key.clone(), entry, call.spot);
                self.reshape(dict, decided);
                lineages[0].clone()
            }
            ("index" | "get" | "hasKey", [holder, steps @ ..]) => {
                let (_, found) = self.follow(holder, &lineages[0], steps);
                let named = self.choices(call.arguments().skip(1));
                let found = self.joined(found, named);
                if call.name == "hasKey" { Lineage::of_cause(self.own_cause(&found)) } else { found }
            }
            ("dig", [steps @ .., _, holder]) => {
                let (value, mut found) = self.follow(holder, &lineages[steps.len() + 1], steps);
                if value.is_none() {
                    let absence = self.choice(&Val::Nil, &found);
                    found = self.joined(lineages[steps.len()].clone(), absence);
                }
                let named = self.choices(call.arguments().take(steps.len()));
                self.joined(found, named)
            }
            ("Table" | "PathValue", [holder, Val::Str(path)]) => {
                let steps: Vec<Val> = path.split(|byte| *byte == b'.').map(Val::from).collect();
                let (_, found) = self.follow(holder, &lineages[0], &steps);
                let named = self.choices(call.arguments().skip(1));
                self.joined(found, named)
            }
            ("pick" | "omit", [holder @ Val::Dict(dict), names @ ..]) => {
                match call.name {
                    "pick" => names
                        .iter()
                        .filter_map(Val::as_text)
                        .for_each(|name| _ = self.look_up(holder, &lineages[0], name)),
                    _ => self.note_copied(holder, &lineages[0]),
                }
                self.keep_changes(dict, call.result.as_dict()?);
                let named = self.choices(call.arguments().skip(1));
                self.joined(lineages[0].clone(), named)
            }
            ("deepCopy", [original]) => {
                self.note_copied(original, &lineages[0]);
                self.copy_changes(original, call.result);
                lineages[0].clone()
            }
            // The function itself has told what it took from where.
            ("merge" | "mergeOverwrite", [_, ..]) => {
                call.arguments().for_each(|(value, lineage)| self.note_copied(value, lineage));
                lineages[0].clone()
            }
            ("keys", _) => {
                lineages.iter().for_each(|lineage| self.note_listed(lineage));
                let holders = self.surfaces(call.arguments());
                Lineage::of_cause(self.causes.as_condition(holders))
            }
            ("values", [holder @ Val::Dict(dict)]) => {
                self.note_listed(&lineages[0]);
                let entries = dict.sorted_entries();
                let items = entries.iter().map(|(name, _)| self.entry(dict, &lineages[0], name).lineage).collect();
                Lineage::of_items(items, self.choice(holder, &lineages[0]))
            }
            ("pluck", [Val::Str(name), ..]) => {
                let mut items = Vec::new();
                let mut decided = self.choices(call.arguments().take(1));
                for (holder, lineage) in call.arguments().skip(1) {
                    let found = self.look_up(holder, lineage, name);
                    if holder.as_dict().is_some_and(|dict| dict.get(name).is_some()) {
                        items.push(found);
                    } else {
                        let absence = self.choice(&Val::Nil, &found);
                        decided = self.causes.union(decided, absence);
                    }
                }
                Lineage::of_items(items, decided)
            }
            _ => return None,
        })
    }

    /// Gives a map that has some of the entries of `original` what was noted of those.
    fn keep_changes(&mut self, original: &Dict, part: &Dict) {
        let Some(changes) = self.maps.get(original) else { return };
        let kept = changes.entries.iter().filter(|(name, _)| part.get(name).is_some());
        let entries = kept.map(|(name, entry)| (name.clone(), entry.clone())).collect();
        *self.maps.edit(part) = Changes { entries, ..*changes };
    }

    fn items_of(&mut self, list: &Val, lineage: &Lineage) -> Vec<Lineage> {
        let length = if let Val::List(list) = list { list.len() } else { 0 };
        (0..length).map(|index| self.item(lineage, index)).collect()
    }

    fn result_on_lists(&mut self, call: &Called<'_>) -> Option<Lineage> {
        let Called { values, lineages, .. } = call;
        if call.name == "list" {
            return Some(Lineage::of_items(lineages.to_vec(), Cause::NONE));
        }
        let Some(first @ Val::List(list)) = values.first() else { return None };

        let mut decided = self.choice(first, &lineages[0]);
        let items = match call.name {
            "first" | "last" => {
                let item = self.item(&lineages[0], if call.name == "first" { 0 } else { list.len().saturating_sub(1) });
                return Some(self.joined(item, decided));
            }
            "append" => [self.items_of(first, &lineages[0]), lineages[1..].to_vec()].concat(),
            "prepend" => [lineages[1..].to_vec(), self.items_of(first, &lineages[0])].concat(),
            "rest" => self.items_of(first, &lineages[0]).into_iter().skip(1).collect(),
            "initial" => self.items_of(first, &lineages[0]),
            "reverse" => self.items_of(first, &lineages[0]).into_iter().rev().collect(),
            "concat" => {
                let lengths = self.surfaces(call.arguments());
                decided = self.causes.as_condition(lengths);
                call.arguments().flat_map(|(list, lineage)| self.items_of(list, lineage)).collect()
            }
            "compact" | "uniq" | "without" | "slice" => {
                let Val::List(kept) = call.result else { return None };
                decided = self.choices(call.arguments());
                let items = self.items_of(first, &lineages[0]);
                self.kept_items(&list.items(), items, &kept.items())
            }
            _ => return None,
        };
        Some(Lineage::of_items(items, decided))
    }

    /// The lineages of `kept`, which are some of `all`. Equal items cannot be told apart, so they share a lineage.
    fn kept_items(&mut self, all: &[Val], lineages: Vec<Lineage>, kept: &[Val]) -> Vec<Lineage> {
        let identity = |value: &Val| match value {
            Val::Dict(dict) => (dict.identity() as u64, Text::EMPTY),
            Val::List(list) => (list.identity() as u64, Text::EMPTY),
            Val::Str(text) => (0, text.clone()),
            Val::Int(integer, _) => (*integer as u64, "int".into()),
            Val::Float(float) => (float.to_bits(), "float".into()),
            other => (1 + u64::from(other.is_true()), Text::EMPTY),
        };
        let mut by_identity = FastMap::<_, Lineage>::default();
        for (value, lineage) in all.iter().zip(lineages) {
            let lineage = match by_identity.remove(&identity(value)) {
                Some(earlier) => {
                    let own = self.surface(value, &lineage);
                    self.joined(earlier, own)
                }
                None => lineage,
            };
            by_identity.insert(identity(value), lineage);
        }
        kept.iter().map(|value| by_identity.get(&identity(value)).cloned().unwrap_or_default()).collect()
    }
}

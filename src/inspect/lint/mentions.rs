//! The keys that the text of templates names. A render shows only what the branches that ran have read, and this
//! makes up for the others. It errs towards "named".

use bstr::ByteSlice;

use crate::helm::Chart;
use crate::model::{Limits, Map, OrderedMap, Text};

/// Words after which an action uses all that lies below a value.
const PRINTING: [&str; 11] = [
    "omit",
    "merge",
    "mergeOverwrite",
    "toYaml",
    "toJson",
    "toPrettyJson",
    "toRawJson",
    "toYamlPretty",
    "toToml",
    "mustToYaml",
    "mustToJson",
];

/// A tree of chains such as `.a.b.c`.
#[derive(Default)]
pub struct Chains {
    pub next: OrderedMap<Text, Chains>,
    /// A chain ends here, so the value may be in a variable, with further keys read from that.
    pub is_held: bool,
    pub is_printed: bool,
    pub is_ranged: bool,
}

#[derive(Default)]
pub struct Mentions {
    /// From `.Values` or `values`.
    pub absolute: Chains,
    /// From dot or a variable, and the string literals.
    pub relative: Chains,
}

impl Chains {
    /// Where a map is handed on to code that we cannot follow, the keys of the chart's defaults are taken on trust.
    fn add_declared(&mut self, defaults: &Map, is_top: bool) {
        for (key, default) in defaults.iter() {
            if self.is_held && !is_top {
                self.next.entry(key.clone()).or_default().is_held = true;
            }
            if let (Some(next), Some(inner)) = (self.next.get_mut(key), default.as_map()) {
                next.add_declared(inner, false);
            }
        }
    }

    fn at<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) -> &mut Chains {
        names.into_iter().fold(self, |node, name| node.next.entry(name.into()).or_default())
    }
}

impl Mentions {
    pub fn of_chart(chart: &Chart, limits: &Limits) -> Mentions {
        let mut mentions = Mentions::default();
        mentions.add_chart(chart, &[], limits);
        mentions
    }

    fn add_chart(&mut self, chart: &Chart, prefix: &[&str], limits: &Limits) {
        // Defaults may hold text for `tpl`.
        let defaults = chart.defaults.entries().next().and_then(|(.., origin)| origin.place());
        for source in
            chart.template_sources(limits).unwrap_or_default().into_iter().chain(defaults.map(|place| place.source))
        {
            self.add_text(&source.bytes, prefix);
        }
        for entry in chart.metadata.dependencies.iter().flatten() {
            for condition in entry.condition.split(',').map(str::trim).filter(|path| !path.is_empty()) {
                self.absolute_at(prefix, &condition.split('.').collect::<Vec<_>>());
            }
            entry.tags.iter().flatten().for_each(|tag| _ = self.absolute.at(["tags", tag]));
        }
        for (name, subchart) in chart.named_subcharts() {
            let prefix = [prefix, &[name]].concat();
            // The templates of a library run with the values of the chart that calls them.
            let is_library = subchart.metadata.is_library();
            self.add_chart(subchart, &prefix[..prefix.len() - usize::from(is_library)], limits);
        }
        self.absolute.at(prefix.iter().copied()).add_declared(&chart.defaults, true);
    }

    fn absolute_at(&mut self, prefix: &[&str], names: &[&str]) -> &mut Chains {
        let prefix = if names.first() == Some(&"global") { &[] } else { prefix };
        self.absolute.at(prefix.iter().chain(names).copied())
    }

    /// `prefix` leads to the values of the chart that the text belongs to.
    pub fn add_text(&mut self, text: &[u8], prefix: &[&str]) {
        let text = text.to_str_lossy();
        for (open, close) in [("{{", "}}"), ("{%", "%}")] {
            let actions = text.split(open).skip(1).map(|rest| rest.split(close).next().unwrap_or_default());
            for action in actions.filter(|action| !action.trim_start_matches(['-', ' ']).starts_with("/*")) {
                self.add_action(action, prefix);
            }
        }
    }

    /// An Ansible playbook, which has the values under a variable of any name, or each top key as one.
    pub fn add_playbook(&mut self, text: &[u8]) {
        let text = text.to_str_lossy().replace("['", ".").replace("[\"", ".").replace("']", "").replace("\"]", "");
        let words = text.split(|character: char| !character.is_alphanumeric() && !matches!(character, '_' | '.'));
        for names in words.map(|word| word.split('.').collect::<Vec<_>>()).filter(|names| names.len() > 1) {
            (0..2).for_each(|start| self.absolute.at(names[start..].iter().copied()).is_held = true);
        }
    }

    fn add_action(&mut self, action: &str, prefix: &[&str]) {
        let is_part = |character: char| character.is_alphanumeric() || matches!(character, '_' | '.' | '$');
        let words: Vec<&str> = action.split(|character| !is_part(character)).filter(|word| !word.is_empty()).collect();
        let is_printed = words.iter().any(|word| PRINTING.contains(word));
        let is_ranged = matches!(words.first(), Some(&"range" | &"for"));
        let end = |node: &mut Chains| {
            node.is_held = true;
            node.is_printed |= is_printed;
            node.is_ranged |= is_ranged;
        };
        for (position, word) in words.iter().enumerate() {
            let mut names: Vec<&str> = word.split('.').collect();
            // Jinja's methods, and Helm's.
            names.pop_if(|last| *last == "AsMap" || (word.contains('.') && action.contains(&format!("{word}("))));
            let start = names
                .iter()
                .position(|name| matches!(*name, "Values" | "StateValues"))
                .or((names.first() == Some(&"values")).then_some(0));
            let is_only_asked = position > 0 && words[position - 1] == "hasKey";
            match start {
                // `hasKey` hands nothing on, and reads one key. A render shows which, if that is not written out.
                Some(start) if is_only_asked => {
                    let asked = self.absolute_at(prefix, &names[start + 1..]);
                    let literal = action
                        .split_once(word)
                        .and_then(|(_, rest)| rest.trim_start().strip_prefix('"')?.split('"').next());
                    asked.at(literal);
                }
                Some(start) => end(self.absolute_at(prefix, &names[start + 1..])),
                // The first names may be those of a `dict` that carries the value, as in `.imageRoot.tag`.
                None => (1..names.len()).for_each(|start| end(self.relative.at(names[start..].iter().copied()))),
            }
        }
        for quote in ['"', '\'', '`'] {
            let parts: Vec<&str> = action.split(quote).collect();
            for [before, literal] in parts.as_chunks().0 {
                let names_template =
                    ["include", "template", "define"].iter().any(|word| before.trim_end().ends_with(word));
                end(self.relative.at([*literal]));
                // Bitnami's helpers take the path of a value as text.
                if literal.contains('.') && literal.chars().all(is_part) && !names_template {
                    end(self.absolute_at(prefix, &literal.split('.').collect::<Vec<_>>()));
                }
            }
        }
    }
}

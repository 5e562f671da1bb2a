//! The parts of a document that a template has copied as they are, such as the schema of a CustomResourceDefinition.
//!
//! They are most of a large chart's output. All their fields depend on the same, and differ only in their place, so the
//! [layout](super::layout) does not go through them.

use std::ops::Range;

use super::layout::item_start;
use super::{Inner, Piece, Spot};
use crate::formats::yaml::range_of;
use crate::model::Value;

/// A map or a list of an outline that lies wholly in one piece of a template's own text.
pub struct Verbatim {
    node: Value,
    piece: Piece,
    /// Where the document starts in the output, from which the outline counts.
    base: usize,
}

/// Whether all keys and scalars of a node lie in a range. Those of an alias lie where its anchor is.
fn lies_within(node: &Value, range: &Range<usize>) -> bool {
    match node {
        Value::Map(map) => {
            map.entries().all(|(_, value, origin)| range.contains(&origin.offset()) && lies_within(value, range))
        }
        Value::List(items) => items.iter().all(|item| lies_within(item, range)),
        leaf => range.contains(&range_of(leaf).start) && range.contains(&range_of(leaf).end),
    }
}

impl Verbatim {
    /// `None` unless all of the node lies in `range` of the output, which must be a part of `piece`.
    pub(super) fn of(node: &Value, piece: Piece, range: Range<usize>, base: usize) -> Option<Verbatim> {
        lies_within(node, &(range.start - base..range.end - base)).then(|| Verbatim { node: node.clone(), piece, base })
    }

    /// Its fields, each made from what wrote it and from the fields below it. `output` is the text that it lies in.
    pub fn fields<T>(&self, output: &[u8], make: &impl Fn(Spot, Inner<T>) -> T) -> Inner<T> {
        self.fields_of(&self.node, &output[self.base..], make)
    }

    fn fields_of<T>(&self, node: &Value, document: &[u8], make: &impl Fn(Spot, Inner<T>) -> T) -> Inner<T> {
        let field = |inner: &Value, start: usize| {
            make(self.piece.spot_at(self.base + start), self.fields_of(inner, document, make))
        };
        match node {
            Value::Map(map) => Inner::Map(
                map.entries().map(|(name, entry, origin)| (name.clone(), field(entry, origin.offset()))).collect(),
            ),
            Value::List(items) => {
                Inner::List(items.iter().map(|item| field(item, item_start(document, item))).collect())
            }
            _ => Inner::Leaf,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::{Atom, Cause, Causes, KeyId, Outline, PieceKind, WrittenField};
    use super::*;
    use crate::model::{Limits, seeded};

    const TEXT: &str = "kind: A\nfirst: &shared\n  a: 1\n  b: [x, {y: z}]\nspec:\n  list:\n  - one:\n      deep: |\n        text\n  \
        - two\n  -\n  empty:\n  map:\n    again: 1\n    other: {}\n    again: 2\n  copy:\n    own: 1\n    alias: *shared\n  \
        merged:\n    <<: *shared\n    c: 3\n";

    /// Each field's spot and caller, with all the keys that it or its position depends on.
    type Flat = Vec<(Spot, Spot, Cause)>;

    fn flatten(field: WrittenField, causes: &mut Causes, flat: &mut Flat) {
        let all = causes.union(field.cause, field.shift);
        if let Some(verbatim) = &field.verbatim {
            let spots = std::cell::RefCell::new(Vec::new());
            verbatim.fields(TEXT.as_bytes(), &|spot, _| spots.borrow_mut().push((spot, field.caller, all)));
            flat.extend(spots.into_inner());
        }
        field.inner.map(|inner| flatten(inner, causes, flat));
        flat.push((field.spot, field.caller, all));
    }

    proptest! {
        #![proptest_config(seeded::config(500))]

        #[test]
        fn leaving_them_out_of_the_layout_changes_no_field(
            cuts in prop::collection::btree_map(1..TEXT.len(), (0..4, 0..3_u32), 0..5),
        ) {
            let mut causes = Causes::default();
            let mut pieces = Vec::new();
            for (start, (kind, number)) in [(0, (0, 0))].into_iter().chain(cuts) {
                let key = causes.keys.below(KeyId::ROOT, [number.to_string().as_str()]);
                let (kind, atom) = match kind {
                    0 => (PieceKind::Copied, Atom::Condition(key)),
                    1 => (PieceKind::Copied, Atom::Value(key)),
                    2 => (PieceKind::Printed, Atom::Value(key)),
                    _ => (PieceKind::Skipped { indent: Some(2) }, Atom::Condition(key)),
                };
                pieces.push(Piece::new(start, kind, Spot::new(number, start..TEXT.len()), causes.of(atom)));
            }

            let outline = Outline::read(TEXT.as_bytes(), 0..TEXT.len(), &Limits::DEFAULT).unwrap();
            let layouts = [outline.layout(&pieces, &mut causes), outline.layout_around_verbatim(&pieces, &mut causes)];
            let [plain, quick] = layouts.map(|layout| {
                let mut flat = Flat::new();
                flatten(layout, &mut causes, &mut flat);
                flat
            });
            prop_assert!(plain == quick);
        }
    }

    #[test]
    fn a_part_with_no_action_is_left_out_of_the_layout() {
        let whole = Piece::new(0, PieceKind::Copied, Spot::new(0, 0..TEXT.len()), Cause::NONE);
        let outline = Outline::read(TEXT.as_bytes(), 0..TEXT.len(), &Limits::DEFAULT).unwrap();
        let Inner::Map(fields) = outline.layout_around_verbatim(&[whole], &mut Causes::default()).inner else {
            panic!()
        };
        assert!(fields[1].1.verbatim.is_some());
    }
}

//! `images`.

use crate::formats::regex::{self, Regex};
use crate::kustomize::field_spec::{FieldSpec, Leaf, Visitor};
use crate::manifests::name_pattern::{is_simple, strip_simple};
use crate::manifests::{Context, Fields, Object, Objects, scalar};
use crate::model::{Annotate, Result, Span, Tag, Text, Value, error};

#[derive(Clone, Default)]
pub struct ImageRule {
    /// A regular expression.
    pub name: String,
    pub new_name: String,
    pub new_tag: String,
    pub digest: String,
    pub tag_suffix: String,
    pub origin: Span,
}

impl ImageRule {
    pub fn read(fields: &Fields<'_>) -> Result<ImageRule> {
        Ok(ImageRule {
            name: fields.string("name")?,
            new_name: fields.string("newName")?,
            new_tag: fields.string("newTag")?,
            digest: fields.string("digest")?,
            tag_suffix: fields.string("tagSuffix")?,
            origin: fields.origin(),
        })
    }

    fn rewrite(&self, image: &str) -> String {
        let (name, tag, digest) = split_image(image);
        let (tag, digest) = match (self.new_tag.as_str(), self.digest.as_str(), self.tag_suffix.as_str()) {
            ("", "", "") => (tag.to_owned(), digest),
            ("", "", suffix) => ([tag, suffix].concat(), ""),
            (tag, digest, _) => (tag.to_owned(), digest),
        };
        let part = |sign, text: &str| if text.is_empty() { String::new() } else { format!("{sign}{text}") };
        [if self.new_name.is_empty() { name } else { &self.new_name }, &part(':', &tag), &part('@', digest)].concat()
    }
}

/// Name, tag and digest. A colon before the first slash belongs to the registry's port.
pub fn split_image(image: &str) -> (&str, &str, &str) {
    let path = image.find('/').unwrap_or(0);
    let (name, rest) = image.split_at(image[path..].find([':', '@']).map_or(image.len(), |at| path + at));
    let (tag, digest) = rest.split_once('@').unwrap_or((rest, ""));
    (name, tag.strip_prefix(':').unwrap_or(tag), digest)
}

const WORD: &str = "[a-zA-Z0-9_.{}-]*";

struct Matcher<'a> {
    rule: &'a ImageRule,
    /// Only for a name that needs one.
    compiled: Option<Regex>,
}

impl<'a> Matcher<'a> {
    fn new(rule: &'a ImageRule) -> Result<Self> {
        let compile = || regex::compile(&format!("^{}(:{WORD})?(@sha256:{WORD})?$", rule.name)).at_span(rule.origin);
        Ok(Matcher { rule, compiled: (!is_simple(rule.name.as_bytes())).then(compile).transpose()? })
    }

    fn matches(&self, image: &[u8]) -> bool {
        fn skip<'t>(text: &'t [u8], opening: &[u8]) -> &'t [u8] {
            let Some(word) = text.strip_prefix(opening) else { return text };
            &word[word.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.{}-".contains(byte)).count()..]
        }
        match &self.compiled {
            Some(regex) => regex.is_match(image),
            None => strip_simple(self.rule.name.as_bytes(), image)
                .is_some_and(|rest| skip(skip(rest, b":"), b"@sha256:").is_empty()),
        }
    }
}

/// Applies the rules one after the other, so one may match what another has made.
pub fn set_images(
    objects: &mut Objects,
    rules: &[ImageRule],
    specs: &[FieldSpec],
    context: &Context<'_>,
) -> Result<()> {
    let matchers: Vec<Matcher<'_>> = rules.iter().map(Matcher::new).collect::<Result<_>>()?;
    objects.edit_each(|object| {
        if object.id().gvk.kind == "CustomResourceDefinition" {
            return Ok(());
        }
        // One walk finds the images, and only a rule that matches one of them costs another.
        let mut images: Vec<Text> = Vec::new();
        visit_images(object, specs, &mut |slot| {
            scalar::expect_scalar(slot).map(|()| images.push(scalar::spelling(slot)))
        })?;
        context.spend(images.len() * matchers.len())?;
        for matcher in &matchers {
            if !images.iter().any(|image| matcher.matches(image)) {
                continue;
            }
            images.clear();
            visit_images(object, specs, &mut |slot| {
                let image = scalar::spelling(slot);
                if matcher.matches(&image) {
                    let rewritten = matcher.rule.rewrite(&image.lossy());
                    context.charge(rewritten.len())?;
                    scalar::overwrite(slot, rewritten.into(), Tag::Undecided);
                }
                images.push(scalar::spelling(slot));
                Ok(())
            })?;
        }
        Ok(())
    })
}

/// Most images are visited twice, which is why kustomize adds a `tagSuffix` twice.
fn visit_images(object: &mut Object, specs: &[FieldSpec], visitor: Visitor<'_>) -> Result<()> {
    visit_containers(&mut object.body, visitor)?;
    specs.iter().try_for_each(|spec| spec.visit_in(object, Leaf::Nothing, visitor))
}

/// Visits the images in every list of containers, at any depth.
fn visit_containers(node: &mut Value, visitor: Visitor<'_>) -> Result<()> {
    let Value::Map(map) = node else {
        return node.as_list_mut().into_iter().flatten().try_for_each(|item| visit_containers(item, visitor));
    };
    for (key, value) in map.iter_mut() {
        visit_containers(value, visitor)?;
        let containers = value.as_list_mut().filter(|_| matches!(&**key, b"containers" | b"initContainers"));
        for container in containers.into_iter().flatten().filter(|container| !scalar::is_null(container)) {
            let container = container.as_map_mut().ok_or_else(|| error!("an item of `{key}` is not a map"))?;
            container
                .get_mut("image")
                .map_or(Ok(()), &mut *visitor)
                .within(|| format!("the `image` of an item of `{key}`"))?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn simple_names_match_as_compiled_ones_do() {
        let rule = |name: &str| ImageRule { name: name.into(), ..ImageRule::default() };
        let (simple, compiled) = (rule("a.io/b"), rule("(a.io/b)"));
        let (simple, compiled) = (Matcher::new(&simple).unwrap(), Matcher::new(&compiled).unwrap());
        for rest in ["", "c", ":", ":1.0-{x}", ":1+2", "@sha256:ab", ":1@sha256:", "@sha512:ab", ":1:2", "@sha256:a:1"]
        {
            for image in [format!("a.io/b{rest}"), format!("axio/b{rest}"), format!("x/a.io/b{rest}")] {
                assert_eq!(simple.matches(image.as_bytes()), compiled.matches(image.as_bytes()), "{image}");
            }
        }
    }
}

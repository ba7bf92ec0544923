//! XML as a tree, with names that lack their namespace prefixes.

use anyhow::{Context, Result, ensure};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

#[derive(Default)]
pub struct XmlElement {
    pub name: String,
    attributes: Vec<(String, String)>,
    pub children: Vec<XmlNode>,
}

pub enum XmlNode {
    Element(XmlElement),
    Text(String),
}

/// Returns an unnamed element whose child is the document's root.
pub fn parse_xml(text: &str) -> Result<XmlElement> {
    let mut reader = Reader::from_str(text);
    let mut parents = Vec::new();
    let mut current_element = XmlElement::default();
    loop {
        let node = match reader.read_event()? {
            Event::Start(tag) => {
                parents.push(std::mem::replace(&mut current_element, XmlElement::new(&tag)?));
                continue;
            }
            Event::End(_) => XmlNode::Element(std::mem::replace(
                &mut current_element,
                parents.pop().context("unmatched XML end tag")?,
            )),
            Event::Empty(tag) => XmlNode::Element(XmlElement::new(&tag)?),
            Event::Text(text) => XmlNode::Text(text.xml10_content().into_owned()),
            Event::CData(text) => XmlNode::Text(text.xml10_content().into_owned()),
            Event::GeneralRef(name) => XmlNode::Text(match name.resolve_char_ref()? {
                Some(character) => character.to_string(),
                None => resolve_predefined_entity(&name).unwrap_or_default().to_owned(),
            }),
            Event::Eof => break,
            _ => continue,
        };
        current_element.children.push(node);
    }
    ensure!(parents.is_empty(), "unexpected end of XML");
    Ok(current_element)
}

impl XmlElement {
    fn new(tag: &BytesStart<'_>) -> Result<Self> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            attributes.push((attribute.key.local_name().as_ref().to_owned(), value.into_owned()));
        }
        Ok(Self { name: tag.local_name().as_ref().to_owned(), attributes, children: Vec::new() })
    }

    /// Returns the value of the attribute with the local name `name`.
    pub fn get_attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Iterates over the child elements, skipping text nodes.
    pub fn iter_elements(&self) -> impl Iterator<Item = &Self> {
        self.children.iter().filter_map(|node| match node {
            XmlNode::Element(element) => Some(element),
            XmlNode::Text(_) => None,
        })
    }

    /// The outermost elements of this name, at any depth.
    pub fn find_all(&self, name: &str) -> Vec<&Self> {
        self.iter_elements()
            .flat_map(|child| if child.name == name { vec![child] } else { child.find_all(name) })
            .collect()
    }

    /// Returns the first descendant named `name`, in document order.
    pub fn find_first(&self, name: &str) -> Option<&Self> {
        self.iter_elements().find_map(|child| if child.name == name { Some(child) } else { child.find_first(name) })
    }
}

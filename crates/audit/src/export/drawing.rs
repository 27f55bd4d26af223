//! The graph as Graphviz's DOT and as a Mermaid flowchart. The less sure an edge, the fainter its line.

use std::collections::HashMap;

use crate::graph::{Basis, Edge, Graph, Node, name, words};

fn heading(node: &Node) -> String {
    format!("{} {}", words(node.kind), node.id.split('/').next().unwrap_or_default())
}

fn caption(edge: &Edge) -> String {
    format!("{} ({})", words(edge.relation), name(edge.basis))
}

pub fn dot(graph: &Graph) -> String {
    let escaped = |text: &str| text.replace(char::is_control, " ").replace('\\', "\\\\").replace('"', "\\\"");
    let mut text = String::from("digraph provenance {\n  node [shape=box];\n");
    for node in &graph.nodes {
        text += &format!(
            "  \"{}\" [label=\"{}\\n{}\"];\n",
            escaped(&node.id),
            heading(node),
            escaped(&node.label)
        );
    }
    for edge in &graph.edges {
        let style = match edge.basis {
            Basis::Instrumented => "solid",
            Basis::Derived => "dashed",
            Basis::Inferred => "dotted",
        };
        let (from, to, records) = (escaped(&edge.from), escaped(&edge.to), edge.records.join(" "));
        text += &format!(
            "  \"{from}\" -> \"{to}\" [label=\"{}\", style={style}, tooltip=\"{records}\"];\n",
            caption(edge)
        );
    }
    text + "}\n"
}

pub fn mermaid(graph: &Graph) -> String {
    // A label is a model's text, and Mermaid reads HTML and Markdown in one.
    let escape = |c: char| {
        if c.is_alphanumeric() || " .,/-".contains(c) { c.to_string() } else { format!("#{};", c as u32) }
    };
    let mut text = String::from("flowchart TD\n");
    let places: HashMap<&String, usize> = graph.nodes.iter().map(|node| &node.id).zip(0..).collect();
    for (place, node) in graph.nodes.iter().enumerate() {
        text += &format!(
            "  n{place}[\"{}<br>{}\"]\n",
            heading(node),
            node.label.chars().map(escape).collect::<String>()
        );
    }
    for edge in &graph.edges {
        let arrow = match edge.basis {
            Basis::Instrumented => "==>",
            Basis::Derived => "-->",
            Basis::Inferred => "-.->",
        };
        text += &format!("  n{} {arrow}|\"{}\"| n{}\n", places[&edge.from], caption(edge), places[&edge.to]);
    }
    text
}

//! The graph as PROV-JSON. Steps are activities, and what they use and make are entities.

use serde_json::{Value, json};

use crate::{
    graph::{Graph, Kind, Node, name},
    instant,
};

fn is_activity(node: &Node) -> bool {
    matches!(node.kind, Kind::ModelCall | Kind::ToolCall | Kind::Edit | Kind::TestRun | Kind::Effect)
}

/// A qualified name, which cannot hold all that a path can.
fn qualified(id: &str) -> String {
    let escape = |byte: u8| match byte {
        b'-' | b'_' | b'/' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    format!("provost:{}", id.bytes().map(escape).collect::<String>())
}

pub fn prov(graph: &Graph) -> Value {
    let mut document = json!({"prefix": {"provost": "urn:provost:"}});
    for (number, node) in graph.nodes.iter().enumerate() {
        let (id, kind) =
            (qualified(&node.id), json!({"$": format!("provost:{}", name(node.kind)), "type": "xsd:QName"}));
        let mut record =
            json!({"prov:type": kind, "prov:label": node.label, "provost:records": node.records.join(" ")});
        if let Some(tree) = &node.tree {
            record["provost:tree"] = json!(tree);
        }
        let (class, relation, role) = if is_activity(node) {
            ("activity", "wasAssociatedWith", "prov:activity")
        } else {
            ("entity", "wasAttributedTo", "prov:entity")
        };
        if is_activity(node) {
            record["prov:endTime"] = json!(instant(node.ts_ms));
        }
        document[class][&id] = record;
        if let Some(run) =
            node.run.as_ref().filter(|_| !matches!(node.kind, Kind::Issue | Kind::Revision | Kind::Approval))
        {
            let agent = qualified(&format!("run/{run}"));
            document["agent"][&agent] =
                json!({"prov:type": {"$": "prov:SoftwareAgent", "type": "xsd:QName"}});
            document[relation][format!("_:n{number}")] = json!({role: id, "prov:agent": agent});
        }
    }
    for (number, edge) in graph.edges.iter().enumerate() {
        let acts = |id: &str| graph.node(id).is_some_and(is_activity);
        // No relation is a generation: an entity may have only one, and the graph claims no such thing.
        let (relation, from, to) = match (acts(&edge.from), acts(&edge.to)) {
            (true, true) => ("wasInformedBy", "prov:informed", "prov:informant"),
            (true, false) => ("used", "prov:activity", "prov:entity"),
            (false, true) => ("wasInfluencedBy", "prov:influencee", "prov:influencer"),
            (false, false) => ("wasDerivedFrom", "prov:generatedEntity", "prov:usedEntity"),
        };
        document[relation][format!("_:e{number}")] = json!({
            from: qualified(&edge.from), to: qualified(&edge.to),
            "provost:relation": edge.relation, "provost:basis": edge.basis, "provost:records": edge.records.join(" "),
        });
    }
    document
}

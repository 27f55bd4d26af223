//! Finds the tools and actions that a rule names, so that a misspelt one can be reported.

use cedar_policy::{
    Policy,
    pst::{BinaryOp, Clause, Expr, Literal, Var},
};

/// The strings with which a rule's `when` clauses compare `context.name`.
pub(crate) fn named_by(policy: &Policy) -> Vec<String> {
    let Ok(tree) = policy.to_pst() else { return Vec::new() };
    let names = |clause: &Clause| match clause {
        Clause::When(condition) => named_in(condition),
        Clause::Unless(_) => Vec::new(),
    };
    tree.body().clauses().iter().flat_map(names).collect()
}

fn named_in(condition: &Expr) -> Vec<String> {
    let Expr::BinaryOp { op, left, right } = condition else { return Vec::new() };
    match (op, &**left) {
        (BinaryOp::And | BinaryOp::Or, _) => [named_in(left), named_in(right)].concat(),
        (BinaryOp::Eq, _) if is_name(left) => Vec::from_iter(string(right)),
        (BinaryOp::Contains, Expr::Set(values)) if is_name(right) => {
            values.iter().filter_map(|value| string(value)).collect()
        }
        _ => Vec::new(),
    }
}

fn is_name(expr: &Expr) -> bool {
    matches!(expr, Expr::GetAttr { expr, attr } if attr == "name" && matches!(**expr, Expr::Var(Var::Context)))
}

fn string(expr: &Expr) -> Option<String> {
    let Expr::Literal(Literal::String(text)) = expr else { return None };
    Some(text.to_string())
}

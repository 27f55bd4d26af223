//! The loop that carries a task from goal to verdict.

//! One route of the API.

use hyper::Method;
use provost::record::Problem;
use schemars::{Schema, SchemaGenerator};

use crate::{
    Role,
    reply::Reply,
    request::{Call, Parameter},
};

pub(crate) type Shape = fn(&mut SchemaGenerator) -> Schema;

pub(crate) type Handler = fn(&Call<'_>) -> Result<Reply, Problem>;

pub(crate) enum ResponseKind {
    Json(Shape),
    /// The action is on record, and its run goes on.
    Accepted,
    Other(&'static str),
}

pub(crate) struct Route {
    pub(crate) name: &'static str,
    pub(crate) method: Method,
    pub(crate) path: &'static str,
    pub(crate) role: Role,
    pub(crate) about: &'static str,
    pub(crate) query: &'static [Parameter],
    pub(crate) body: Option<Shape>,
    pub(crate) answer: ResponseKind,
    pub(crate) handler: Handler,
}

//! Holds values against a JSON Schema.

use serde_json::Value;

pub struct Schema(boon::Schemas, boon::SchemaIndex);

impl Schema {
    pub fn new(schema: &Value) -> Result<Self, String> {
        const NAME: &str = "urn:provost:input";
        let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
        // With no loader, a reference to a file or a host is an error.
        compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
        compiler.add_resource(NAME, schema.clone()).map_err(|error| format!("{error:#}"))?;
        let index = compiler.compile(NAME, &mut schemas).map_err(|error| format!("{error:#}"))?;
        Ok(Self(schemas, index))
    }

    /// The error is for the model.
    pub fn validate(&self, value: &Value) -> Result<(), String> {
        let explain = |error| format!("{error:#}").lines().skip(1).collect::<Vec<_>>().join(";");
        self.0.validate(value, self.1).map_err(explain)
    }
}

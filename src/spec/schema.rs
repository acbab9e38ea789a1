//! The wire schemas in `schemas/wire/`: an MCP version, overlaid with each revision of the extension.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use include_dir::{Dir, include_dir};
use jsonschema::Validator;
use serde_json::{Map, Value, json};

use super::{LEGACY_VERSION, Lane, MODERN_VERSION, Revision};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/schemas/wire");

struct Layered {
    definitions: Map<String, Value>,
    validators: HashMap<String, OnceLock<Validator>>,
}

static SCHEMAS: LazyLock<HashMap<(Lane, Revision), Layered>> = LazyLock::new(|| {
    let mut schemas = HashMap::new();
    for (lane, version) in [(Lane::Modern, MODERN_VERSION), (Lane::Legacy, LEGACY_VERSION)] {
        let mut definitions = definitions_in(&format!("mcp-{version}.json"));
        for revision in Revision::all() {
            definitions.extend(definitions_in(&format!("skills-{revision}.json")));
            let validators = definitions.keys().map(|name| (name.clone(), OnceLock::new())).collect();
            schemas.insert((lane, revision), Layered { definitions: definitions.clone(), validators });
        }
    }
    schemas
});

fn definitions_in(file: &str) -> Map<String, Value> {
    let file = FILES.get_file(file).unwrap_or_else(|| panic!("schemas/wire/{file} is missing"));
    let schema: Value = serde_json::from_slice(file.contents()).expect("a wire schema is JSON");
    schema["$defs"].as_object().expect("a wire schema has $defs").clone()
}

/// The validator for a definition. The result of a method is defined under the method's name.
pub fn validator(lane: Lane, revision: Revision, definition: &str) -> Option<&'static Validator> {
    let layered = &SCHEMAS[&(lane, revision)];
    Some(layered.validators.get(definition)?.get_or_init(|| {
        let reference = format!("#/$defs/{}", definition.replace('/', "~1"));
        let schema = json!({"$defs": layered.definitions, "$ref": reference});
        jsonschema::options().should_validate_formats(true).build(&schema).expect("a wire schema compiles")
    }))
}

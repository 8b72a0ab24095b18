//! The method table in words, with each message's JSON shape read from its schema.

use std::collections::BTreeMap;

use muster_shared::{
    methods,
    rpc::{Access, Effect, MethodInfo, Route},
};
use postcard_schema::schema::{
    DataModelType as Type, DataModelVariant as Variant, NamedType, NamedValue, NamedVariant,
};
use serde_json::{Value, json};

pub fn is_nothing(schema: &NamedType) -> bool {
    matches!(schema.ty, Type::Enum([]))
}

/// The `T` of a `Result<T>`, whose failure `api` turns into an error line.
pub fn success_of(schema: &NamedType) -> Option<&'static NamedType> {
    match schema.ty {
        Type::Enum([NamedVariant { name: "Ok", ty: Variant::TupleVariant([success]) }, _]) => {
            Some(success)
        }
        _ => None,
    }
}

pub fn markdown() -> String {
    let mut shapes = Shapes::default();
    let mut page =
        "| Method | Does | Who may | Params | Result |\n|---|---|---|---|---|\n".to_owned();
    for method in methods::ALL {
        let Entry { name, summary, access, params, result, item, input } = shapes.entry(method);
        let mut result = code(&result);
        result.extend(item.map(|item| format!(", then items {}", code(&item))));
        result.extend(input.map(|input| format!(", taking inputs {}", code(&input))));
        page += &format!("| `{name}` | {summary} | {access} | {} | {result} |\n", code(&params));
    }
    page += "\n| Type | Shape |\n|---|---|\n";
    page.extend(
        shapes.named.iter().map(|(name, shape)| format!("| `{name}` | {} |\n", code(shape))),
    );
    page
}

pub fn json() -> Value {
    let mut shapes = Shapes::default();
    let methods: Vec<_> = methods::ALL.iter().map(|method| shapes.entry(method)).collect();
    json!({ "methods": methods, "types": shapes.named })
}

fn code(shape: &str) -> String {
    format!("`{}`", shape.replace('|', "\\|"))
}

#[derive(serde::Serialize)]
struct Entry {
    name: &'static str,
    summary: &'static str,
    access: String,
    params: String,
    result: String,
    item: Option<String>,
    input: Option<String>,
}

#[derive(Default)]
struct Shapes {
    /// The structs and enums met so far.
    named: BTreeMap<String, String>,
}

impl Shapes {
    fn entry(&mut self, method: &MethodInfo) -> Entry {
        let target = match method.route {
            Route::Pane => Some("pane: string".to_owned()),
            Route::Machine => Some("machine: string?".to_owned()),
            Route::Coordinator | Route::Socket => None,
        };
        let fields = match method.request.schema.ty {
            Type::Struct(fields) => self.fields(fields),
            _ => Vec::new(),
        };
        let params: Vec<_> = target.into_iter().chain(fields).collect();
        let is_stream = matches!(method.effect, Effect::Stream(_));
        let item = success_of(method.item.schema).unwrap_or(method.item.schema);
        Entry {
            name: method.name,
            summary: method.summary,
            access: match method.access {
                Access::Person(role) => role.to_string(),
                Access::PersonOrAgent(role) => format!("{role}, agent"),
                Access::Coordinator => "the coordinator".to_owned(),
                Access::OwnPane => "a pane's program".to_owned(),
                Access::Owner => "the node's owner".to_owned(),
            },
            params: format!("{{{}}}", params.join(", ")),
            result: self.of(method.reply.schema),
            item: is_stream.then(|| self.of(item)),
            input: (!is_nothing(method.input.schema)).then(|| self.of(method.input.schema)),
        }
    }

    fn of(&mut self, schema: &NamedType) -> String {
        match schema.ty {
            Type::Bool => "bool".to_owned(),
            Type::String | Type::Char => "string".to_owned(),
            Type::Unit | Type::UnitStruct => "null".to_owned(),
            Type::ByteArray => "[number]".to_owned(),
            Type::Option(inner) => format!("{}?", self.of(inner)),
            Type::NewtypeStruct(inner) => self.of(inner),
            Type::Seq(inner) => format!("[{}]", self.of(inner)),
            Type::Tuple(parts) | Type::TupleStruct(parts) => self.tuple(parts),
            Type::Map { val, .. } => format!("{{*: {}}}", self.of(val)),
            Type::Struct(fields) => {
                let shape = self.object(fields);
                self.name(schema, shape)
            }
            Type::Enum(variants) => {
                let variants: Vec<_> = variants.iter().map(|v| self.variant(v)).collect();
                self.name(schema, variants.join(" | "))
            }
            _ => "number".to_owned(),
        }
    }

    /// A generic type has a shape for each use, so it is spelled out in place.
    fn name(&mut self, schema: &NamedType, shape: String) -> String {
        let name = schema.name.split('<').next().unwrap_or(schema.name);
        let known = self.named.entry(name.to_owned()).or_insert_with(|| shape.clone());
        if *known == shape { name.to_owned() } else { shape }
    }

    fn variant(&mut self, variant: &NamedVariant) -> String {
        let name = snake_case(variant.name);
        let content = match variant.ty {
            Variant::UnitVariant => return format!("\"{name}\""),
            Variant::NewtypeVariant(inner) => self.of(inner),
            Variant::TupleVariant(parts) => self.tuple(parts),
            Variant::StructVariant(fields) => self.object(fields),
        };
        format!("{{{name}: {content}}}")
    }

    fn tuple(&mut self, parts: &[&NamedType]) -> String {
        format!("[{}]", parts.iter().map(|part| self.of(part)).collect::<Vec<_>>().join(", "))
    }

    fn object(&mut self, fields: &[&NamedValue]) -> String {
        format!("{{{}}}", self.fields(fields).join(", "))
    }

    fn fields(&mut self, fields: &[&NamedValue]) -> Vec<String> {
        fields.iter().map(|field| format!("{}: {}", field.name, self.of(field.ty))).collect()
    }
}

/// Schemas keep Rust's spelling, while every enum's JSON is in snake case.
fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

//! Thrift values with no generated types. Each metastore version has other fields, and a table that is altered must
//! get all of its own back.

use std::collections::BTreeMap;

use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TOutputProtocol, TSetIdentifier,
    TStructIdentifier, TType,
};

const MOST_DEPTH: usize = 32;

pub type Properties = BTreeMap<String, String>;

#[derive(Clone)]
pub enum Value {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Struct(Struct),
    List(TType, Vec<Value>),
    Set(TType, Vec<Value>),
    Map(TType, TType, Vec<(Value, Value)>),
}

/// A struct's fields, by their numbers. A field that is absent reads as empty.
#[derive(Clone, Default)]
pub struct Struct(pub BTreeMap<i16, Value>);

impl Struct {
    pub fn with(mut self, field: i16, value: impl Into<Value>) -> Self {
        self.0.insert(field, value.into());
        self
    }

    pub fn text(&self, field: i16) -> String {
        self.0.get(&field).map(Value::text).unwrap_or_default()
    }

    pub fn part(&self, field: i16) -> Self {
        self.0.get(&field).map(Value::part).unwrap_or_default()
    }

    pub fn list(&self, field: i16) -> &[Value] {
        if let Some(Value::List(_, items)) = self.0.get(&field) { items } else { &[] }
    }

    pub fn properties(&self, field: i16) -> Properties {
        let Some(Value::Map(.., pairs)) = self.0.get(&field) else { return Properties::new() };
        pairs.iter().map(|(key, value)| (key.text(), value.text())).collect()
    }
}

impl Value {
    pub fn text(&self) -> String {
        if let Self::Bytes(bytes) = self { String::from_utf8_lossy(bytes).into_owned() } else { String::new() }
    }

    pub fn part(&self) -> Struct {
        if let Self::Struct(part) = self { part.clone() } else { Struct::default() }
    }

    pub fn texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        Self::List(TType::String, texts.into_iter().map(Self::from).collect())
    }

    pub fn parts(parts: impl IntoIterator<Item = Struct>) -> Self {
        Self::List(TType::Struct, parts.into_iter().map(Self::Struct).collect())
    }

    fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I8(_) => TType::I08,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::List(..) => TType::List,
            Self::Set(..) => TType::Set,
            Self::Map(..) => TType::Map,
        }
    }

    /// Reads a value of this type. The ends of lists, sets and maps are not read, since the binary protocol has none.
    pub fn read(kind: TType, input: &mut dyn TInputProtocol, depth: usize) -> thrift::Result<Self> {
        let items = |kind, count: i32, input: &mut dyn TInputProtocol| {
            (0..count).map(|_| Self::read(kind, input, depth + 1)).collect::<thrift::Result<_>>()
        };
        Ok(match kind {
            _ if depth > MOST_DEPTH => return Err("the reply is nested too deeply".into()),
            TType::Bool => Self::Bool(input.read_bool()?),
            TType::I08 => Self::I8(input.read_i8()?),
            TType::I16 => Self::I16(input.read_i16()?),
            TType::I32 => Self::I32(input.read_i32()?),
            TType::I64 => Self::I64(input.read_i64()?),
            TType::Double => Self::Double(input.read_double()?),
            TType::String => Self::Bytes(input.read_bytes()?),
            TType::Struct => {
                let mut fields = BTreeMap::new();
                input.read_struct_begin()?;
                while let TFieldIdentifier { id: Some(id), field_type, .. } = input.read_field_begin()?
                    && field_type != TType::Stop
                {
                    fields.insert(id, Self::read(field_type, input, depth + 1)?);
                }
                input.read_struct_end()?;
                Self::Struct(Struct(fields))
            }
            TType::List => {
                let list = input.read_list_begin()?;
                Self::List(list.element_type, items(list.element_type, list.size, input)?)
            }
            TType::Set => {
                let set = input.read_set_begin()?;
                Self::Set(set.element_type, items(set.element_type, set.size, input)?)
            }
            TType::Map => {
                let map = input.read_map_begin()?;
                let [key, value] = [map.key_type, map.value_type].map(|kind| kind.unwrap_or(TType::String));
                let mut pair = || Ok((Self::read(key, input, depth + 1)?, Self::read(value, input, depth + 1)?));
                Self::Map(key, value, (0..map.size).map(|_| pair()).collect::<thrift::Result<_>>()?)
            }
            other => return Err(format!("the reply has a value of type {other}").into()),
        })
    }

    pub fn write(&self, output: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        match self {
            Self::Bool(value) => output.write_bool(*value),
            Self::I8(value) => output.write_i8(*value),
            Self::I16(value) => output.write_i16(*value),
            Self::I32(value) => output.write_i32(*value),
            Self::I64(value) => output.write_i64(*value),
            Self::Double(value) => output.write_double(*value),
            Self::Bytes(value) => output.write_bytes(value),
            Self::Struct(Struct(fields)) => {
                output.write_struct_begin(&TStructIdentifier::new(""))?;
                for (id, value) in fields {
                    output.write_field_begin(&TFieldIdentifier {
                        name: None,
                        field_type: value.kind(),
                        id: Some(*id),
                    })?;
                    value.write(output)?;
                }
                output.write_field_stop().and_then(|()| output.write_struct_end())
            }
            Self::List(kind, items) => {
                output.write_list_begin(&TListIdentifier::new(*kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(output))
            }
            Self::Set(kind, items) => {
                output.write_set_begin(&TSetIdentifier::new(*kind, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(output))
            }
            Self::Map(key, value, pairs) => {
                output.write_map_begin(&TMapIdentifier::new(*key, *value, pairs.len() as i32))?;
                pairs.iter().try_for_each(|(key, value)| key.write(output).and_then(|()| value.write(output)))
            }
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Bytes(text.into())
    }
}

impl From<Struct> for Value {
    fn from(part: Struct) -> Self {
        Self::Struct(part)
    }
}

impl From<&Properties> for Value {
    fn from(properties: &Properties) -> Self {
        let pairs = properties.iter().map(|(key, value)| (key.as_str().into(), value.as_str().into()));
        Self::Map(TType::String, TType::String, pairs.collect())
    }
}

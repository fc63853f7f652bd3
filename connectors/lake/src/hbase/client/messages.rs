//! The protocol's messages, with only the fields that ladle uses.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct ConnectionHeader {
    #[prost(message, optional, tag = "1")]
    pub user: Option<User>,
    #[prost(string, required, tag = "2")]
    pub service: String,
    #[prost(string, required, tag = "3")]
    pub cell_codec: String,
    #[prost(message, required, tag = "5")]
    pub version: Version,
}

#[derive(Clone, PartialEq, Message)]
pub struct User {
    #[prost(string, required, tag = "1")]
    pub name: String,
}

/// A server sends its newer exceptions, and cell blocks for gets, only to a client of a version that knows them.
#[derive(Clone, PartialEq, Message)]
pub struct Version {
    #[prost(string, required, tag = "1")]
    pub version: String,
    #[prost(string, required, tag = "2")]
    pub url: String,
    #[prost(string, required, tag = "3")]
    pub revision: String,
    #[prost(string, required, tag = "4")]
    pub user: String,
    #[prost(string, required, tag = "5")]
    pub date: String,
    #[prost(string, required, tag = "6")]
    pub checksum: String,
    #[prost(uint32, required, tag = "7")]
    pub major: u32,
    #[prost(uint32, required, tag = "8")]
    pub minor: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct RequestHeader {
    #[prost(uint32, required, tag = "1")]
    pub call: u32,
    #[prost(string, required, tag = "3")]
    pub method: String,
    #[prost(bool, required, tag = "4")]
    pub has_parameter: bool,
    #[prost(message, optional, tag = "5")]
    pub cell_block: Option<CellBlock>,
    #[prost(uint32, optional, tag = "6")]
    pub priority: Option<u32>,
    #[prost(uint32, required, tag = "7")]
    pub timeout_millis: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct ResponseHeader {
    #[prost(uint32, optional, tag = "1")]
    pub call: Option<u32>,
    #[prost(message, optional, tag = "2")]
    pub exception: Option<Exception>,
    #[prost(message, optional, tag = "3")]
    pub cell_block: Option<CellBlock>,
}

#[derive(Clone, PartialEq, Message)]
pub struct CellBlock {
    #[prost(uint32, required, tag = "1")]
    pub length: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Exception {
    #[prost(string, required, tag = "1")]
    pub class: String,
    #[prost(string, required, tag = "2")]
    pub trace: String,
}

/// What ZooKeeper holds for the master, and for the server of `hbase:meta`.
#[derive(Clone, PartialEq, Message)]
pub struct Server {
    #[prost(message, required, tag = "1")]
    pub address: Address,
}

#[derive(Clone, PartialEq, Message)]
pub struct Address {
    #[prost(string, required, tag = "1")]
    pub host: String,
    #[prost(uint32, required, tag = "2")]
    pub port: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Name {
    #[prost(string, required, tag = "1")]
    pub namespace: String,
    #[prost(string, required, tag = "2")]
    pub qualifier: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionInfo {
    #[prost(bytes, required, tag = "3")]
    pub start: Vec<u8>,
    #[prost(bytes, required, tag = "4")]
    pub end: Vec<u8>,
    #[prost(bool, required, tag = "5")]
    pub is_offline: bool,
    #[prost(bool, required, tag = "6")]
    pub is_split: bool,
    #[prost(int32, required, tag = "7")]
    pub replica: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionName {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(bytes, required, tag = "2")]
    pub name: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Mutation {
    #[prost(bytes, optional, tag = "1")]
    pub row: Option<Vec<u8>>,
    #[prost(int32, required, tag = "2")]
    pub kind: i32,
    #[prost(int32, required, tag = "8")]
    pub cells: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Action {
    #[prost(uint32, required, tag = "1")]
    pub index: u32,
    #[prost(message, required, tag = "2")]
    pub mutation: Mutation,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionAction {
    #[prost(message, required, tag = "1")]
    pub region: RegionName,
    #[prost(message, repeated, tag = "3")]
    pub actions: Vec<Action>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MultiRequest {
    #[prost(message, repeated, tag = "1")]
    pub regions: Vec<RegionAction>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MultiResponse {
    #[prost(message, repeated, tag = "1")]
    pub regions: Vec<RegionResult>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionResult {
    #[prost(message, repeated, tag = "1")]
    pub results: Vec<ActionResult>,
    #[prost(message, optional, tag = "2")]
    pub exception: Option<Exception>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ActionResult {
    #[prost(uint32, required, tag = "1")]
    pub index: u32,
    #[prost(message, optional, tag = "3")]
    pub exception: Option<Exception>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MutateRequest {
    #[prost(message, required, tag = "1")]
    pub region: RegionName,
    #[prost(message, required, tag = "2")]
    pub mutation: Mutation,
    #[prost(message, required, tag = "3")]
    pub condition: Condition,
}

#[derive(Clone, PartialEq, Message)]
pub struct Condition {
    #[prost(bytes, required, tag = "1")]
    pub row: Vec<u8>,
    #[prost(bytes, required, tag = "2")]
    pub family: Vec<u8>,
    #[prost(bytes, required, tag = "3")]
    pub qualifier: Vec<u8>,
    #[prost(int32, required, tag = "4")]
    pub comparison: i32,
    #[prost(message, required, tag = "5")]
    pub comparator: Plugin,
}

#[derive(Clone, PartialEq, Message)]
pub struct MutateResponse {
    #[prost(bool, required, tag = "2")]
    pub is_applied: bool,
}

/// A filter or a comparator.
#[derive(Clone, PartialEq, Message)]
pub struct Plugin {
    #[prost(string, required, tag = "1")]
    pub class: String,
    #[prost(bytes, required, tag = "2")]
    pub settings: Vec<u8>,
}

/// Any message whose only field is a message or bytes.
#[derive(Clone, PartialEq, Message)]
pub struct Wrapped {
    #[prost(bytes, required, tag = "1")]
    pub bytes: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct FilterList {
    #[prost(int32, required, tag = "1")]
    pub operator: i32,
    #[prost(message, repeated, tag = "2")]
    pub filters: Vec<Plugin>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Prefixes {
    #[prost(bytes, repeated, tag = "1")]
    pub prefixes: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Column {
    #[prost(bytes, required, tag = "1")]
    pub family: Vec<u8>,
    #[prost(bytes, repeated, tag = "2")]
    pub qualifiers: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Scan {
    #[prost(message, repeated, tag = "1")]
    pub columns: Vec<Column>,
    #[prost(bytes, required, tag = "3")]
    pub start: Vec<u8>,
    #[prost(bytes, required, tag = "4")]
    pub stop: Vec<u8>,
    #[prost(message, optional, tag = "5")]
    pub filter: Option<Plugin>,
    #[prost(bool, required, tag = "8")]
    pub caches_blocks: bool,
    #[prost(uint64, required, tag = "10")]
    pub most_bytes: u64,
    #[prost(bool, required, tag = "21")]
    pub includes_start: bool,
    #[prost(int32, required, tag = "23")]
    pub read_type: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct ScanRequest {
    #[prost(message, optional, tag = "1")]
    pub region: Option<RegionName>,
    #[prost(message, optional, tag = "2")]
    pub scan: Option<Scan>,
    #[prost(uint64, optional, tag = "3")]
    pub scanner: Option<u64>,
    #[prost(uint32, optional, tag = "4")]
    pub most_rows: Option<u32>,
    #[prost(bool, optional, tag = "5")]
    pub closes: Option<bool>,
    #[prost(uint64, optional, tag = "6")]
    pub sequence: Option<u64>,
    #[prost(bool, required, tag = "7")]
    pub takes_partials: bool,
    #[prost(bool, required, tag = "8")]
    pub takes_heartbeats: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct ScanResponse {
    #[prost(uint64, optional, tag = "2")]
    pub scanner: Option<u64>,
    #[prost(bool, optional, tag = "3")]
    pub has_more: Option<bool>,
    #[prost(bool, repeated, tag = "7")]
    pub are_partial: Vec<bool>,
    #[prost(bool, optional, tag = "8")]
    pub has_more_in_region: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Family {
    #[prost(string, required, tag = "1")]
    pub name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Schema {
    #[prost(message, required, tag = "1")]
    pub name: Name,
    #[prost(message, repeated, tag = "3")]
    pub families: Vec<Family>,
}

#[derive(Clone, PartialEq, Message)]
pub struct OfTable {
    #[prost(message, required, tag = "1")]
    pub name: Name,
}

#[derive(Clone, PartialEq, Message)]
pub struct Schemas {
    #[prost(message, repeated, tag = "1")]
    pub schemas: Vec<Schema>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableState {
    #[prost(message, required, tag = "1")]
    pub state: Code,
}

#[derive(Clone, PartialEq, Message)]
pub struct Code {
    #[prost(int32, required, tag = "1")]
    pub code: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct CreateTable {
    #[prost(message, required, tag = "1")]
    pub schema: Schema,
    #[prost(bytes, repeated, tag = "2")]
    pub splits: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AddFamily {
    #[prost(message, required, tag = "1")]
    pub name: Name,
    #[prost(message, required, tag = "2")]
    pub family: Family,
}

#[derive(Clone, PartialEq, Message)]
pub struct Procedure {
    #[prost(uint64, required, tag = "1")]
    pub id: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct ProcedureResult {
    #[prost(int32, required, tag = "1")]
    pub state: i32,
    #[prost(message, optional, tag = "5")]
    pub failure: Option<ProcedureFailure>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ProcedureFailure {
    #[prost(message, required, tag = "2")]
    pub exception: Exception,
}

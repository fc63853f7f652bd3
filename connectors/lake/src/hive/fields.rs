//! The numbers of the Thrift fields that ladle uses, named as in Hive's `hive_metastore.thrift`.
//!
//! A module stands for a struct, or for a call. Thrift sends a call's arguments as a struct, and its reply as a struct
//! that holds either the result or one of the exceptions that the call declares.

/// In a reply: the result of the call. Exceptions have higher numbers.
pub const SUCCESS: i16 = 0;
/// In any exception.
pub const MESSAGE: i16 = 1;
/// The only argument of a call whose name ends in `_req`.
pub const REQUEST: i16 = 1;
/// The first two fields of every call and request that is about one table.
pub const DB_NAME: i16 = 1;
pub const TBL_NAME: i16 = 2;

/// `struct Database`
pub mod database {
    pub const LOCATION_URI: i16 = 3;
}

/// `struct Table`
pub mod table {
    pub const TABLE_NAME: i16 = 1;
    pub const DB_NAME: i16 = 2;
    pub const OWNER: i16 = 3;
    pub const SD: i16 = 7;
    pub const PARTITION_KEYS: i16 = 8;
    pub const PARAMETERS: i16 = 9;
    pub const TABLE_TYPE: i16 = 12;
}

/// `struct Partition`
pub mod partition {
    pub const VALUES: i16 = 1;
    pub const DB_NAME: i16 = 2;
    pub const TABLE_NAME: i16 = 3;
    pub const SD: i16 = 6;
    pub const PARAMETERS: i16 = 7;
}

/// `struct FieldSchema`
pub mod field_schema {
    pub const NAME: i16 = 1;
    pub const TYPE: i16 = 2;
    pub const COMMENT: i16 = 3;
}

/// `struct StorageDescriptor`, which tables and partitions call `sd`
pub mod sd {
    pub const COLS: i16 = 1;
    pub const LOCATION: i16 = 2;
    pub const INPUT_FORMAT: i16 = 3;
    pub const OUTPUT_FORMAT: i16 = 4;
    pub const COMPRESSED: i16 = 5;
    pub const NUM_BUCKETS: i16 = 6;
    pub const SERDE_INFO: i16 = 7;
    pub const BUCKET_COLS: i16 = 8;
    pub const SORT_COLS: i16 = 9;
    pub const PARAMETERS: i16 = 10;
    pub const SKEWED_INFO: i16 = 11;
    pub const STORED_AS_SUB_DIRECTORIES: i16 = 12;
}

/// `struct SerDeInfo`
pub mod serde_info {
    pub const SERIALIZATION_LIB: i16 = 2;
    pub const PARAMETERS: i16 = 3;
}

/// `struct SkewedInfo`
pub mod skewed_info {
    pub const SKEWED_COL_NAMES: i16 = 1;
    pub const SKEWED_COL_VALUES: i16 = 2;
    pub const SKEWED_COL_VALUE_LOCATION_MAPS: i16 = 3;
}

/// `struct EnvironmentContext`
pub mod environment_context {
    pub const PROPERTIES: i16 = 1;
}

/// `struct ClientCapabilities`
pub mod client_capabilities {
    pub const VALUES: i16 = 1;
}

/// `struct GetTableRequest`
pub mod get_table_request {
    pub const CAPABILITIES: i16 = 3;
}

/// `struct GetTableResult`
pub mod get_table_result {
    pub const TABLE: i16 = 1;
}

/// `struct AddPartitionsRequest`
pub mod add_partitions_request {
    pub const PARTS: i16 = 3;
    pub const IF_NOT_EXISTS: i16 = 4;
    pub const NEED_RESULT: i16 = 5;
}

/// The call `set_ugi`
pub mod set_ugi {
    pub const USER_NAME: i16 = 1;
    pub const GROUP_NAMES: i16 = 2;
}

/// The call `get_database`
pub mod get_database {
    pub const NAME: i16 = 1;
    pub const NO_SUCH_OBJECT: i16 = 1;
}

/// The call `get_table_req`
pub mod get_table_req {
    pub const NO_SUCH_OBJECT: i16 = 2;
}

/// The call `create_table`
pub mod create_table {
    pub const TBL: i16 = 1;
    pub const ALREADY_EXISTS: i16 = 1;
}

/// The call `drop_table`
pub mod drop_table {
    pub const DELETE_DATA: i16 = 3;
    pub const NO_SUCH_OBJECT: i16 = 1;
}

/// The call `alter_table_with_environment_context`
pub mod alter_table {
    pub const NEW_TBL: i16 = 3;
    pub const ENVIRONMENT_CONTEXT: i16 = 4;
}

/// The call `get_partition_names`
pub mod get_partition_names {
    pub const MAX_PARTS: i16 = 3;
}

/// The call `get_partitions_by_names`
pub mod get_partitions_by_names {
    pub const NAMES: i16 = 3;
}

/// The call `drop_partition_by_name`
pub mod drop_partition_by_name {
    pub const PART_NAME: i16 = 3;
    pub const DELETE_DATA: i16 = 4;
    pub const NO_SUCH_OBJECT: i16 = 1;
}

/// The call `alter_partitions_with_environment_context`
pub mod alter_partitions {
    pub const NEW_PARTS: i16 = 3;
    pub const ENVIRONMENT_CONTEXT: i16 = 4;
}

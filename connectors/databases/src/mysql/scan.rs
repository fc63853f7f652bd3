//! The statement that reads the rows, kept in parts so that the condition of a range can be added.

#[derive(Clone, Default)]
pub struct ScanStatement {
    pub select_list: String,
    pub from: String,
    /// The quoted name of the index to read along, so that no wide range is answered by a full scan.
    pub index: Option<String>,
    pub filters: Vec<String>,
    /// Whether the filters narrow the index's range, and so belong in probes of that index.
    pub filters_use_index: bool,
    pub order: Option<String>,
    pub limit: Option<usize>,
    /// Whether one snapshot gives a chunk's rows in the same order every time.
    pub is_repeatable: bool,
    /// A query to send exactly as it is, when it is read whole.
    pub verbatim: Option<String>,
}

impl ScanStatement {
    pub fn select(&self, range: &[String]) -> String {
        let order = self.order.as_ref().map(|order| format!(" ORDER BY {order}")).unwrap_or_default();
        let limit = self.limit.map(|rows| format!(" LIMIT {rows}")).unwrap_or_default();
        let verbatim = self.verbatim.clone().filter(|_| range.is_empty());
        verbatim.unwrap_or_else(|| self.probe(&self.select_list, range, true) + &order + &limit)
    }

    pub fn probe(&self, select_list: &str, range: &[String], always_filter: bool) -> String {
        self.statement(select_list, "FORCE", range, always_filter)
    }

    /// MySQL does not look into an index that is forced, and then estimates every range at one row.
    pub fn explain(&self, range: &[String]) -> String {
        format!("EXPLAIN FORMAT=TRADITIONAL {}", self.statement("1", "USE", range, false))
    }

    fn statement(&self, select_list: &str, verb: &str, range: &[String], always_filter: bool) -> String {
        let filters = self.filters.iter().filter(|_| always_filter || self.filters_use_index);
        let conditions: Vec<&str> = filters.chain(range).map(String::as_str).collect();
        let keyword = if conditions.is_empty() { "" } else { " WHERE " };
        let hint = self.index.as_ref().map(|index| format!(" {verb} INDEX ({index})")).unwrap_or_default();
        format!("SELECT {select_list} FROM {}{hint}{keyword}{}", self.from, conditions.join(" AND "))
    }
}

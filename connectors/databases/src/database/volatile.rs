//! The columns that ask for the time or a random number, themselves or through views and stored functions.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use arrow_schema::Schema;
use ladle_core::{Job, is_volatile};
use sqlparser::ast::{Expr, Select, SelectItem, Visit, Visitor, visit_expressions, visit_relations};

use super::query::{is_wildcard, select_of};
use super::{Database, ParsedQuery, Product, Rows, rows_of};

#[derive(Default)]
pub struct Volatile {
    pub columns: Vec<usize>,
    /// Whether there may be more such columns, behind a definition that could not be read.
    pub is_partial: bool,
}

/// The SQL that a selection's values come from.
pub struct Definitions {
    product: Product,
    query: Option<ParsedQuery>,
    views: Vec<ParsedQuery>,
    /// The name and text of each stored function.
    functions: Vec<(String, String)>,
    is_partial: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct CatalogObject {
    is_function: bool,
    schema: Option<String>,
    name: String,
}

impl CatalogObject {
    /// The statement that gives this `label` and the definition. That is NULL for a table, and empty if it is hidden.
    fn lookup(&self, product: Product, label: usize) -> Option<String> {
        // What a backslash means depends on the session.
        let literal = |text: &str| (!text.contains('\\')).then(|| format!("'{}'", text.replace('\'', "''")));
        let name = literal(&self.name)?;
        let schema = if let Some(schema) = &self.schema { Some(literal(schema)?) } else { None };
        let database = schema.as_deref().unwrap_or("DATABASE()");
        let within = |column: &str, visible: &str| match &schema {
            Some(schema) => {
                format!("{column} IN (SELECT oid FROM pg_namespace WHERE nspname IN ({schema}, lower({schema})))")
            }
            None => format!("{visible}(oid)"),
        };
        Some(match (product, self.is_function) {
            (Product::MySql, false) => format!(
                "SELECT {label}, (SELECT COALESCE(VIEW_DEFINITION, '') FROM information_schema.VIEWS \
                 WHERE TABLE_SCHEMA = {database} AND TABLE_NAME = {name} LIMIT 1) \
                 FROM information_schema.TABLES WHERE TABLE_SCHEMA = {database} AND TABLE_NAME = {name}"
            ),
            (Product::MySql, true) => format!(
                "SELECT {label}, COALESCE(ROUTINE_DEFINITION, '') FROM information_schema.ROUTINES \
                 WHERE ROUTINE_TYPE = 'FUNCTION' AND ROUTINE_SCHEMA = {database} AND ROUTINE_NAME = {name}"
            ),
            (Product::Postgres, false) => format!(
                "SELECT {label}, pg_get_viewdef(oid) FROM pg_class WHERE relkind = 'v' \
                 AND relname IN ({name}, lower({name})) AND {}",
                within("relnamespace", "pg_table_is_visible")
            ),
            // A compiled function has no text, so it counts as random if it is declared volatile.
            (Product::Postgres, true) => format!(
                "SELECT {label}, CASE WHEN prolang NOT IN (SELECT oid FROM pg_language WHERE lanname IN ('c', \
                 'internal')) THEN pg_get_functiondef(oid) WHEN provolatile = 'v' THEN 'random()' END FROM pg_proc \
                 WHERE provolatile <> 'i' AND proname IN ({name}, lower({name})) AND {}",
                within("pronamespace", "pg_function_is_visible")
            ),
            (Product::Sqlite, _) => {
                format!("SELECT {label}, sql FROM sqlite_master WHERE type = 'view' AND name = {name} COLLATE NOCASE")
            }
        })
    }
}

impl Definitions {
    /// Follows views and functions to any depth. A catalog that cannot be read fails no import.
    pub fn find(database: &Database, rows: &Rows, job: &Job) -> Self {
        let product = database.product();
        let mut found = Self { product, query: None, views: Vec::new(), functions: Vec::new(), is_partial: false };
        let mut waiting = match rows {
            Rows::Query(sql) => {
                let query = ParsedQuery::new(sql, product);
                let used = found.used_by(&query, sql);
                found.query = Some(query);
                used
            }
            Rows::Table { name, .. } => {
                relation(name.split('.').map(|part| part.trim_matches(['`', '"']))).into_iter().collect()
            }
        };
        let mut seen = BTreeSet::new();
        loop {
            let objects: Vec<CatalogObject> = waiting.drain(..).filter(|object| seen.insert(object.clone())).collect();
            if objects.is_empty() {
                return found;
            }
            let lookups = objects.iter().enumerate().map(|(label, object)| object.lookup(product, label));
            let answers = (lookups.collect::<Option<Vec<_>>>())
                .and_then(|lookups| rows_of(&**database, &lookups.join(" UNION ALL "), job).ok());
            let Some(answers) = answers else { return Self { is_partial: true, ..found } };
            for (label, object) in objects.iter().enumerate() {
                let own: Vec<_> = answers.iter().filter(|row| row[0] == Some(label.to_string())).collect();
                // MySQL's views name each table with its database, and it lists none that the account may not read.
                found.is_partial |= product == Product::MySql && object.schema.is_some() && own.is_empty();
                for text in own.into_iter().filter_map(|row| row[1].as_ref()) {
                    found.is_partial |= text.is_empty();
                    if object.is_function {
                        waiting.extend(found.called_by(text));
                        found.functions.push((object.name.to_lowercase(), text.clone()));
                    } else {
                        let view = ParsedQuery::new(text, product);
                        waiting.extend(found.used_by(&view, text));
                        found.views.push(view);
                    }
                }
            }
        }
    }

    fn used_by(&mut self, query: &ParsedQuery, sql: &str) -> Vec<CatalogObject> {
        self.is_partial |= query.tree.is_none();
        let mut objects = self.called_by(sql);
        let _ = visit_relations(&query.tree, |name| {
            objects.extend(relation(name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str()))));
            ControlFlow::<()>::Continue(())
        });
        objects
    }

    /// Each name before a parenthesis may be a stored function's.
    fn called_by(&self, sql: &str) -> Vec<CatalogObject> {
        let words = self.product.lexicon().words(sql);
        let call = |index: usize| {
            let (word, before) = (&words[index], index.checked_sub(1).map(|index| &words[index]));
            let schema = before.filter(|before| &sql[before.place.end..word.place.start] == ".");
            let schema = schema.map(|schema| schema.text.clone());
            arguments(&sql[word.place.end..]).map(|_| CatalogObject {
                is_function: true,
                schema,
                name: word.text.clone(),
            })
        };
        (0..words.len()).filter(|_| self.product != Product::Sqlite).filter_map(call).collect()
    }

    /// `schema` is that of the selection's rows.
    pub fn volatile(&self, schema: &Schema) -> Volatile {
        let mut names = VolatileNames { product: self.product, columns: BTreeSet::new(), functions: BTreeSet::new() };
        loop {
            let before = names.columns.len() + names.functions.len();
            for (name, text) in &self.functions {
                if names.is_called_in(text) {
                    names.functions.insert(name.clone());
                }
            }
            self.query.iter().chain(&self.views).for_each(|query| _ = query.tree.visit(&mut names));
            if names.columns.len() + names.functions.len() == before {
                break;
            }
        }
        let select = self.query.as_ref().and_then(|query| select_of(query.tree.as_deref()?));
        let (items, count) = (select.map_or(&[][..], |select| &select.projection), schema.fields().len());
        // Items before the first `*`, and after the last, can also be matched to columns by position.
        let listed = |item: &&SelectItem| !is_wildcard(item);
        let leading = items.iter().take_while(listed).zip(0..count);
        let trailing = items.iter().rev().take_while(listed).zip((0..count).rev());
        let placed: Vec<usize> =
            leading.chain(trailing).filter(|(item, _)| names.varies(item)).map(|(_, place)| place).collect();
        let is_named = |column: usize| names.columns.contains(&schema.field(column).name().to_lowercase());
        let columns = (0..count).filter(|column| placed.contains(column) || is_named(*column)).collect();
        Volatile { columns, is_partial: self.is_partial }
    }
}

fn relation<'a>(mut parts: impl DoubleEndedIterator<Item = &'a str>) -> Option<CatalogObject> {
    Some(CatalogObject {
        is_function: false,
        name: parts.next_back()?.into(),
        schema: parts.next_back().map(Into::into),
    })
}

/// What is in the parentheses that this text starts with.
fn arguments(text: &str) -> Option<&str> {
    let (inner, mut depth) = (text.trim_start().strip_prefix('(')?, 1);
    let closes = |own: char| {
        depth += i32::from(own == '(') - i32::from(own == ')');
        depth == 0
    };
    inner.split(closes).next().map(str::trim)
}

/// The names, in lower case, of the columns and the stored functions that are known to vary.
struct VolatileNames {
    product: Product,
    columns: BTreeSet<String>,
    functions: BTreeSet<String>,
}

impl VolatileNames {
    /// Whether the SQL calls one of the functions, or one of the server's own that varies.
    fn is_called_in(&self, sql: &str) -> bool {
        const BARE: [&str; 8] = [
            "current_date",
            "current_time",
            "current_timestamp",
            "localtime",
            "localtimestamp",
            "utc_date",
            "utc_time",
            "utc_timestamp",
        ];
        const OTHERS: [&str; 5] = ["gen_random_uuid", "random_bytes", "randomblob", "timeofday", "uuid_short"];
        self.product.lexicon().words(sql).iter().any(|word| {
            match (word.text.to_lowercase().as_str(), arguments(&sql[word.place.end..])) {
                (name, None) => !word.is_quoted && BARE.contains(&name),
                ("unix_timestamp" | "unixepoch", Some("")) => true,
                ("unix_timestamp", _) => false,
                ("age", Some(arguments)) if self.product == Product::Postgres => !arguments.contains(','),
                // SQLite asks for the time as `datetime('now')`.
                ("date" | "time" | "datetime" | "julianday" | "strftime" | "unixepoch", Some(arguments)) => {
                    arguments.contains("'now'")
                }
                (name, _) => is_volatile(name) || OTHERS.contains(&name) || self.functions.contains(name),
            }
        })
    }

    fn varies(&self, item: &SelectItem) -> bool {
        let (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) = item else { return false };
        let find = |part: &Expr| {
            let name = match part {
                Expr::Identifier(name) => Some(name),
                Expr::CompoundIdentifier(names) => names.last(),
                _ => None,
            };
            let is_known = name.is_some_and(|name| self.columns.contains(&name.value.to_lowercase()));
            if is_known { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.is_called_in(&expr.to_string()) || visit_expressions(expr, find).is_break()
    }
}

impl Visitor for VolatileNames {
    type Break = ();

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        for item in &select.projection {
            // MySQL and SQLite name a column by its expression, and PostgreSQL by the function.
            let name = match item {
                _ if !self.varies(item) => continue,
                SelectItem::ExprWithAlias { alias, .. } => alias.value.clone(),
                SelectItem::UnnamedExpr(Expr::Function(call)) if self.product == Product::Postgres => {
                    call.name.to_string()
                }
                other => other.to_string(),
            };
            self.columns.insert(name.to_lowercase());
        }
        ControlFlow::Continue(())
    }
}

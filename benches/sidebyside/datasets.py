"""The tables. Each is generated as a Parquet file, which stays as the reference, and loaded once."""

import hashlib
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from .rig import DATABASE, STATE, call, progress, sql

DATA = STATE / "bench/data"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    # A DuckDB expression over the row number `i`, where TPC-H does not supply the values.
    values: str = ""
    nullable: bool = False


@dataclass(frozen=True)
class Dataset:
    name: str
    columns: tuple[Column, ...]
    primary_key: str
    # A number that the live writer and the upsert may change.
    amount: str
    # Either a TPC-H table and its scale, or how many rows to make from the columns' expressions.
    source: tuple[str, float] | int
    # Picks the rows that a contest uses. The table holds all.
    condition: str = field(default="true", repr=False)

    @property
    def split_key(self) -> str:
        return self.primary_key.split(",")[0]

    @property
    def column_names(self) -> str:
        return ",".join(column.name for column in self.columns)

    @property
    def version(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:12]

    @property
    def file(self) -> Path:
        return DATA / f"{self.name}-{self.version}.parquet"

    @property
    def reference(self) -> str:
        """The rows as a DuckDB relation."""
        return f"(FROM read_parquet('{self.file}') WHERE {self.condition})"

    def row_count(self) -> int:
        return int(duckdb.sql(f"SELECT count(*) FROM {self.reference}").fetchall()[0][0])

    def key_at(self, fraction: float) -> int:
        """The split key that this fraction of the rows do not exceed."""
        query = f"SELECT quantile_disc({self.split_key}, {fraction}) FROM {self.reference}"
        return int(duckdb.sql(query).fetchall()[0][0])

    def halves(self) -> list[str]:
        """Two conditions that share out the rows evenly."""
        query = f"SELECT quantile_disc({self.split_key}, 0.5) FROM {self.reference}"
        middle = duckdb.sql(query).fetchall()[0][0]
        return [f"{self.split_key} {side} {middle!r}" for side in ("<=", ">")]

    def create_empty(self, table: str) -> None:
        columns = ", ".join(f"{c.name} {c.type}{'' if c.nullable else ' NOT NULL'}" for c in self.columns)
        sql(f"DROP TABLE IF EXISTS {table}")
        sql(f"CREATE TABLE {table} ({columns}, PRIMARY KEY ({self.primary_key}))")


def _tpch(prefix: str, columns: str) -> tuple[Column, ...]:
    pairs = (column.split(":") for column in columns.split())
    return tuple(Column(f"{prefix}_{name}", type_) for name, type_ in pairs)


_LINEITEM = _tpch(
    "l",
    """orderkey:BIGINT partkey:INT suppkey:INT linenumber:INT quantity:DECIMAL(15,2)
    extendedprice:DECIMAL(15,2) discount:DECIMAL(15,2) tax:DECIMAL(15,2) returnflag:CHAR(1)
    linestatus:CHAR(1) shipdate:DATE commitdate:DATE receiptdate:DATE shipinstruct:CHAR(25)
    shipmode:CHAR(10) comment:VARCHAR(44)""",
)
_ORDERS = _tpch(
    "o",
    """orderkey:BIGINT custkey:INT orderstatus:CHAR(1) totalprice:DECIMAL(15,2) orderdate:DATE
    orderpriority:CHAR(15) clerk:CHAR(15) shippriority:INT comment:VARCHAR(79)""",
)
_CUSTOMER = _tpch(
    "c",
    """custkey:INT name:VARCHAR(25) address:VARCHAR(40) nationkey:INT phone:CHAR(15) acctbal:DECIMAL(15,2)
    mktsegment:CHAR(10) comment:VARCHAR(117)""",
)
_PART = _tpch(
    "p",
    """partkey:INT name:VARCHAR(55) mfgr:CHAR(25) brand:CHAR(10) type:VARCHAR(25) size:INT
    container:CHAR(10) retailprice:DECIMAL(15,2) comment:VARCHAR(23)""",
)
_SUPPLIER = _tpch(
    "s",
    """suppkey:INT name:CHAR(25) address:VARCHAR(40) nationkey:INT phone:CHAR(15) acctbal:DECIMAL(15,2)
    comment:VARCHAR(101)""",
)
_PARTSUPP = _tpch("ps", "partkey:INT suppkey:INT availqty:INT supplycost:DECIMAL(15,2) comment:VARCHAR(199)")
_NATION = _tpch("n", "nationkey:INT name:CHAR(25) regionkey:INT comment:VARCHAR(152)")
_REGION = _tpch("r", "regionkey:INT name:CHAR(25) comment:VARCHAR(152)")


def _wide_columns() -> tuple[Column, ...]:
    """No value holds a tab, backslash or line break, so that every peer's text can be read back."""
    words = "['river', 'stone, wet', 'Zürich', 'naïve', 'Київ', '東京', '서울', 'ok 🙂', 'ledger', 'north']"

    def draw(seed: str, limit: int) -> str:
        return f"(md5_number_lower(i || '{seed}') % {limit})::BIGINT"

    def word(seed: str) -> str:
        return f"{words}[1 + {draw(seed, 10)}]"

    def optional(name: str, type_: str, values: str) -> Column:
        return Column(
            name, type_, f"CASE WHEN {draw(f'{name} null', 5)} > 0 THEN {values} END", nullable=True
        )

    def text(n: int) -> Column:
        name = f"text_{n}"
        few_values = word(name)
        many_values = f"'code-' || {draw(name, 5000)}"
        all_different = f"left(md5(i || '{name}'), 8 + {draw(name, 24)})"
        phrase = " || ' ' || ".join(word(f"{name} {part}") for part in range(4))
        return optional(name, "VARCHAR(64)", (few_values, many_values, all_different, phrase)[n % 4])

    def time(name: str) -> Column:
        return optional(name, "DATETIME", f"TIMESTAMP '2015-01-01' + to_seconds({draw(name, 300_000_000)})")

    def document(name: str) -> Column:
        # These keys have one order whether sorted by length, as MySQL does, or by name.
        template = """'{"id": %d, "kind": "%s", "sizes": [%d, %d]}'"""
        values = f"printf({template}, i, {word(name)}, {draw(name, 97)}, {draw(name, 9973)})"
        return optional(name, "JSON", values)

    return (
        Column("id", "BIGINT", "i"),
        Column("amount", "DECIMAL(15,2)", f"{draw('amount', 10_000_000)} * 0.01"),
        optional("due", "DATE", f"DATE '2015-01-01' + {draw('due', 3650)}::INT"),
        *map(text, range(32)),
        *map(time, ("created", "updated", "seen", "closed")),
        *map(document, ("profile", "settings")),
    )


LINEITEM = Dataset("lineitem", _LINEITEM, "l_orderkey,l_linenumber", "l_quantity", ("lineitem", 1))
LINEITEM10 = Dataset("lineitem10", _LINEITEM, "l_orderkey,l_linenumber", "l_quantity", ("lineitem", 10))
ORDERS = Dataset("orders", _ORDERS, "o_orderkey", "o_totalprice", ("orders", 1))
CUSTOMER = Dataset("customer", _CUSTOMER, "c_custkey", "c_acctbal", ("customer", 1))
WIDE = Dataset("wide", _wide_columns(), "id", "amount", 500_000)
SMALL = Dataset("small", _wide_columns(), "id", "amount", 1_000)
# As an application keeps it: with an id, and a stamp that ten rows share.
_STAMP = Column("changed_at", "DATETIME", "TIMESTAMP '2024-01-01' + to_seconds(i // 10)")
LIVE = Dataset(
    "lineitem_live", (Column("id", "BIGINT", "i"), *_LINEITEM, _STAMP), "id", "l_quantity", ("lineitem", 1)
)


def _shape(name: str, rows: int, columns: Iterable[Column], key: Column | None = None) -> Dataset:
    return Dataset(name, (key or Column("id", "BIGINT", "i"), *columns), "id", "", rows)


def _mixed(n: int, present: str = "true") -> Column:
    drawn = f"hash(i, {n})"
    type_, values = (
        ("INT", f"({drawn} % 100000)::INT"),
        ("VARCHAR(20)", f"'v' || {drawn} % 3000"),
        ("DOUBLE", f"({drawn} % 1000000) / 7"),
        ("DATETIME", f"TIMESTAMP '2020-01-01' + to_seconds(({drawn} % 100000000)::BIGINT)"),
    )[n % 4]
    return Column(f"c{n}", type_, f"CASE WHEN {present} THEN {values} END", nullable=True)


_WORDS = "['Київ', 'місто', '東京の', '天気', 'naïve', 'ποτάμι,', '🙂', 'straße']"
_PROSE = f"array_to_string([{_WORDS}[1 + (hash(i, n) % 8)::INT] || hash(n, i) % 99 FOR n IN range(300)], ' ')"
_BLOB = "array_to_string([md5(i || ' ' || n) FOR n IN range(32768)], '')"
# Tables that are unlike `lineitem`, each in one way.
SHAPES = (
    _shape("narrow", 12_000_000, [Column(f"n{n}", "INT", f"(hash(i, {n}) % 1000)::INT") for n in range(2)]),
    _shape("columns300", 150_000, map(_mixed, range(299))),
    _shape("sparse", 2_000_000, (_mixed(n, f"hash({n}, i) % 20 = 0") for n in range(60))),
    _shape("prose", 100_000, [Column("body", "TEXT", _PROSE)]),
    _shape("blobs", 300, [Column("body", "LONGBLOB", _BLOB)]),
    _shape("uuids", 2_000_000, map(_mixed, range(4)), Column("id", "CHAR(36)", "md5(i::TEXT)::UUID::TEXT")),
    _shape(
        "outlier", 3_000_000, map(_mixed, range(4)), Column("id", "BIGINT", "if(i = 1, 1::BIGINT << 60, i)")
    ),
)
DATASETS = {d.name: d for d in (LINEITEM, WIDE, SMALL, ORDERS, LIVE, *SHAPES, LINEITEM10)}

# All of TPC-H at scale 0.01. Nothing changes these tables, so they have no amount.
TINY_DATABASE = "tpch_tiny"
TINY = tuple(
    Dataset(f"{TINY_DATABASE}.{table}", columns, primary_key, "", (table, 0.01))
    for table, columns, primary_key in (
        ("lineitem", _LINEITEM, LINEITEM.primary_key),
        ("orders", _ORDERS, ORDERS.primary_key),
        ("customer", _CUSTOMER, CUSTOMER.primary_key),
        ("part", _PART, "p_partkey"),
        ("supplier", _SUPPLIER, "s_suppkey"),
        ("partsupp", _PARTSUPP, "ps_partkey,ps_suppkey"),
        ("nation", _NATION, "n_nationkey"),
        ("region", _REGION, "r_regionkey"),
    )
)


def write_tab_separated(query: str, file: Path) -> None:
    """In the format that LOAD DATA reads by default."""
    duckdb.sql(rf"COPY ({query}) TO '{file}' (FORMAT csv, HEADER false, SEP '\t', QUOTE '', NULL '\N')")


def load_statement(file: Path, table: str) -> str:
    return f"LOAD DATA LOCAL INFILE '{file}' INTO TABLE {table} CHARACTER SET utf8mb4"


def ensure_loaded(dataset: Dataset, indexes: Iterable[str] = ()) -> None:
    database, _, table = dataset.name.rpartition(".")
    # The comment is set last, so an interrupted load, or one of an older definition, is done again.
    loaded = sql(
        "SELECT table_comment FROM information_schema.tables "
        f"WHERE table_schema = '{database or DATABASE}' AND table_name = '{table}'"
    )
    if loaded == dataset.version and dataset.file.exists():
        return
    progress(f"loading {dataset.name}")
    DATA.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=DATA) as scratch:
        _generate(dataset, Path(scratch)).rename(dataset.file)
        text = Path(scratch, "rows.tsv")
        write_tab_separated(f"FROM {dataset.reference}", text)
        dataset.create_empty(dataset.name)
        sql(load_statement(text, dataset.name))
    for columns in indexes:
        sql(f"ALTER TABLE {dataset.name} ADD INDEX ({columns})")
    sql(f"ANALYZE TABLE {dataset.name}; ALTER TABLE {dataset.name} COMMENT '{dataset.version}'")


def _generate(dataset: Dataset, directory: Path) -> Path:
    if isinstance(dataset.source, int):
        rows = f"range(1, {dataset.source + 1}) AS rows(i)"
    else:
        table, scale = dataset.source
        call(["tpchgen-cli", "parquet", "-s", str(scale), "--tables", table, "--output-dir", directory])
        generated = directory / f"{table}.parquet"
        if not any(column.values for column in dataset.columns):
            return generated
        rows = f"(SELECT *, file_row_number + 1 AS i FROM read_parquet('{generated}', file_row_number=true))"
    file = directory / "rows.parquet"
    columns = ", ".join(f"{column.values or column.name} AS {column.name}" for column in dataset.columns)
    duckdb.sql(f"COPY (SELECT {columns} FROM {rows}) TO '{file}'")
    return file

//! `ladle sql` gives MySQL's own answers, with pushdown and without.

use crate::support::*;

const TABLES: &str = "
    CREATE TABLE t (id INT PRIMARY KEY, n INT, big BIGINT UNSIGNED, price DECIMAL(10,2), ratio DOUBLE, word VARCHAR(20),
        padded VARCHAR(20) COLLATE utf8mb4_general_ci, exact VARCHAR(20) COLLATE utf8mb4_bin, day DATE, at DATETIME,
        stamp TIMESTAMP NULL, doc JSON, flag TINYINT(1), state ENUM('on','off')) CHARACTER SET utf8mb4;
    INSERT INTO t VALUES
        (1, 7, 18446744073709551615, 12.50, 0.5, 'Active', 'a', 'a', '2024-02-29', '2024-02-29 13:04:05',
            '2024-01-01 00:00:00', '{\"a\": {\"b\": [1, \"x\"]}, \"s\": \"text\"}', 1, 'on'),
        (2, -3, 0, -0.05, 1e20, 'active', 'a ', 'A', '2023-12-31', '2023-12-31 23:59:59', '2020-06-01 12:00:00', '[1]', 0, 'off'),
        (3, 0, 5, 99.99, -2.25, 'Éte', 'A', 'a ', '2000-01-01', '2000-01-01 00:00:00', NULL, '{}', 2, 'on'),
        (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
        (5, 2, 9, 0.00, 3, 'ete ', '', 'b', '2024-03-01', '2024-03-01 00:00:01', '2024-03-01 00:00:01', '7', 1, 'off');
    CREATE TABLE u (k INT PRIMARY KEY, id INT, name VARCHAR(20)) CHARACTER SET utf8mb4;
    INSERT INTO u VALUES (1, 1, 'ACTIVE'), (2, 1, 'ete'), (3, 3, 'other'), (4, NULL, NULL)";

const EXPRESSIONS: &str = "n / 2; 7 / 2; n DIV 2; n % 3; n / 0; -n; price * price; price / 3; price / 3 * 3; n + price;
    ratio * 2; big; ROUND(price, 1); ROUND(n / 2); ROUND(ratio); TRUNCATE(price, 1); FLOOR(price); CEIL(price); ABS(n);
    IFNULL(n, -1); IFNULL(price, 0); IFNULL(word, n); IF(n, 'yes', 'no'); IF(n > 0, price, n) + 0.00; COALESCE(word, 'none');
    NULLIF(n, 7); GREATEST(n, 1); LEAST(price, 1); CASE WHEN n > 0 THEN 'up' WHEN n < 0 THEN 'down' END;
    CASE word WHEN 'ACTIVE' THEN 1 ELSE 0 END; CASE WHEN n > 0 THEN price ELSE 0 END + 0.00; n > 0; NOT n; n <=> NULL; flag;
    CONCAT(word, '-', n); CONCAT(price, day); CONCAT_WS('-', word, n); LENGTH(word); CHAR_LENGTH(word); UPPER(word);
    LOWER(word); SUBSTRING(word, 2, 2); SUBSTRING(word, -2); LEFT(word, 2); RIGHT(word, 2); TRIM(word); LPAD(n, 4, '0');
    REPLACE(word, 'e', 'E'); LOCATE('T', word); SUBSTRING_INDEX(word, 't', 1); MD5(word); SHA2(word, 256); MD5(n);
    word = 'ACTIVE'; word LIKE 'act%'; word < 'b'; word IN ('ete', 'x'); padded = 'a'; exact = 'a'; state = 'ON';
    n = '7'; word = 0; YEAR(day); MONTH(at); DAY(stamp); HOUR(at); DAYOFWEEK(day); QUARTER(day); DATE(at); LAST_DAY(day);
    DATEDIFF(at, '2024-01-01'); DATE_FORMAT(at, '%Y/%m/%d %H:%i:%s %a %b %j'); day + INTERVAL 1 YEAR;
    DATE_SUB(at, INTERVAL 90 MINUTE); TIMESTAMPDIFF(MONTH, day, '2025-02-28'); UNIX_TIMESTAMP(stamp); day < at;
    EXTRACT(YEAR FROM day); JSON_EXTRACT(doc, '$.a.b'); doc->'$.s'; doc->>'$.a.b[1]'; CAST(price AS SIGNED);
    CAST(n AS CHAR); CAST(ratio AS DECIMAL(30,1)); `N` + 1; 'it\\'s'; \"text\"; 1.10; NULL;
    t.doc->>'$.s' = 'text'; doc->'$.a.b[0]' > 0; BINARY word = 'active'; word LIKE BINARY 'a%'; id & 3; id | 4";

const QUERIES: &str = "SELECT COUNT(*), COUNT(n), SUM(n), AVG(n), SUM(price), AVG(price), MIN(day), MAX(at), SUM(big) FROM t;
    SELECT SUM(n), AVG(price), COUNT(*) FROM t WHERE id > 9;
    SELECT id FROM t ORDER BY n; SELECT id FROM t ORDER BY n DESC LIMIT 1, 2;
    SELECT LOWER(word) w, COUNT(*) FROM t GROUP BY w ORDER BY MIN(id);
    SELECT COUNT(*) FROM t GROUP BY padded ORDER BY MIN(id);
    SELECT COUNT(DISTINCT word), COUNT(DISTINCT padded), COUNT(DISTINCT exact), LOWER(MIN(word)), MAX(word) FROM t;
    SELECT COUNT(*) FROM (SELECT DISTINCT word FROM t) d;
    SELECT COUNT(*) FROM (SELECT word FROM t UNION SELECT name FROM u) d;
    SELECT t.id, k FROM t JOIN u ON word = name ORDER BY 1, 2;
    SELECT id, k FROM t LEFT JOIN u USING (id) ORDER BY 1, 2;
    SELECT id FROM t WHERE word IN (SELECT name FROM u) ORDER BY id;
    SELECT id FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE name = word) ORDER BY id;
    SELECT id, (SELECT COUNT(*) FROM u WHERE u.id = t.id) FROM t ORDER BY id;
    SELECT t.word, COUNT(u.id) AS Total, AVG(k) avgK FROM t JOIN u ON t.id = u.id GROUP BY u.id HAVING total > 0 ORDER BY avgk DESC;
    SELECT id, GROUP_CONCAT(name ORDER BY k DESC SEPARATOR '+') FROM u GROUP BY id ORDER BY id;
    SELECT id, SUM(price) OVER (ORDER BY id), ROW_NUMBER() OVER (PARTITION BY word ORDER BY id) FROM t ORDER BY id;
    SELECT id, RANK() OVER (ORDER BY word) FROM t ORDER BY id;
    WITH Rich AS (SELECT id FROM t WHERE price > 1) SELECT * FROM Rich ORDER BY ID;
    SELECT state, SUM(n > 0) FROM t GROUP BY state ORDER BY MIN(id)";

/// The printed table's rows, as `Database::rows` gives them.
fn answer(database: &Database, scratch: &Scratch, sql: &str, flags: &str) -> Vec<String> {
    scratch.write("query.sql", sql);
    let outcome = scratch.ladle(&format!("sql --file query.sql {flags}")).on(database).start().finish();
    let rows = outcome.stdout.lines().filter_map(|line| line.strip_prefix("| ")?.strip_suffix(" | ")).skip(1);
    let cells = |row: &str| row.split(" | ").map(str::trim_end).collect::<Vec<_>>().join("|").replace("(null)", "NULL");
    rows.map(cells).chain(outcome.log.lines().filter(|line| line.contains("ERROR")).map(str::to_owned)).collect()
}

fn assert_same_answers(server: Server, queries: impl Iterator<Item = String>, flags: &[&str]) {
    let (database, scratch) = (Database::new(server, TABLES), Scratch::new());
    let mut differences = Vec::new();
    for sql in queries {
        let trimmed = |row: &String| row.split('|').map(str::trim_end).collect::<Vec<_>>().join("|");
        let expected: Vec<String> = database.rows(&sql).iter().map(trimmed).collect();
        for flags in flags {
            let found = answer(&database, &scratch, &sql, flags);
            if found != expected {
                differences.push(format!("{sql} {flags}\n  gave {found:?}\n  not  {expected:?}"));
            }
        }
    }
    assert!(differences.is_empty(), "\n{}", differences.join("\n"));
}

#[test]
fn expressions() {
    let query = |expression: &str| format!("SELECT id, {} FROM t ORDER BY id", expression.trim());
    assert_same_answers(MYSQL, EXPRESSIONS.split(';').map(query), &[""]);
}

#[test]
fn groups_joins_and_subqueries() {
    assert_same_answers(MYSQL, QUERIES.split(';').map(|sql| sql.trim().to_owned()), &[""]);
}

fn random_predicate(random: &mut fastrand::Rng, depth: usize) -> String {
    let texts = ["'a'", "'A '", "'active'", "'ÉTE'", "''", "'on'", "'b'"];
    let numbers = ["0", "2", "-3", "12.5", "12.501", "-0.05", "'7'", "5e-1", "18446744073709551615"];
    let times = ["'2024-02-29'", "'2024-03-01 00:00:01'", "'2023-12-31 23:59:59.5'", "'2000-01-01'"];
    let kinds: [(&[&str], &[&str]); 3] = [
        (&["word", "padded", "exact", "state"], &texts),
        (&["n", "big", "price", "ratio", "flag"], &numbers),
        (&["day", "at", "stamp"], &times),
    ];
    let (columns, values) = kinds[random.usize(..3)];
    let [column, value, other] = [columns, values, values].map(|choices| *random.choice(choices).unwrap());
    match random.usize(..if depth == 0 { 5 } else { 9 }) {
        0 => format!("{column} IS {} NULL", if random.bool() { "NOT" } else { "" }),
        1 => format!("{column} BETWEEN {value} AND {other}"),
        2 => format!("{column} IN ({value}, {other})"),
        3 | 4 => format!("{column} {} {value}", random.choice(["=", "<>", "<", ">="]).unwrap()),
        5 => format!("NOT ({})", random_predicate(random, depth - 1)),
        _ => {
            let (left, right) = (random_predicate(random, depth - 1), random_predicate(random, depth - 1));
            format!("({left} {} {right})", if random.bool() { "AND" } else { "OR" })
        }
    }
}

#[test]
fn random_predicates_with_pushdown_and_without() {
    let mut random = fastrand::Rng::with_seed(5);
    for server in [MYSQL, MARIADB] {
        let queries =
            (0..50).map(|_| format!("SELECT id FROM t WHERE {} ORDER BY id", random_predicate(&mut random, 2)));
        assert_same_answers(server, queries, &["", "--no-pushdown"]);
    }
}

#[test]
fn what_would_differ_from_mysql_is_refused() {
    let (database, scratch) = (Database::new(MYSQL, TABLES), Scratch::new());
    for (sql, cause) in [
        ("SELECT n FROM t EXCEPT ALL SELECT 1", "EXCEPT ALL"),
        ("SELECT state + 0 FROM t", "ENUM"),
        ("SELECT SUM(state) FROM t", "ENUM"),
        ("SELECT id FROM t WHERE state = 1", "ENUM"),
        ("SELECT 0x41 + 0", "hexadecimal"),
        ("SELECT (word, id) = ('active', 1) FROM t", "row of values"),
        ("SELECT n | 1 FROM t", "range"),
        ("SELECT single FROM floats UNION ALL SELECT 1.25", "floats and decimals"),
        ("SELECT MAX(doc->'$[0]') FROM t", "JSON"),
        ("SELECT id FROM t ORDER BY doc->'$[0]'", "JSON"),
    ] {
        database.run("CREATE TABLE IF NOT EXISTS floats (single FLOAT)");
        scratch.write("query.sql", sql);
        scratch.ladle("sql --file query.sql").on(&database).fails(&[cause]);
    }
}

-- The tables behind cases.json.
CREATE TABLE samples (
  id INT PRIMARY KEY, active TINYINT(1), i8 TINYINT, u8 TINYINT UNSIGNED, i16 SMALLINT, u16 SMALLINT UNSIGNED,
  i24 MEDIUMINT, u32 INT UNSIGNED, i64 BIGINT, serial INT(5) ZEROFILL, bit1 BIT(1), amount DECIMAL(9,3),
  fine DECIMAL(38,25), single FLOAT, twice DOUBLE, born DATE, opens TIME, seen DATETIME, exact DATETIME(3),
  logged TIMESTAMP(2) NULL, vintage YEAR, tag CHAR(4), title VARCHAR(30), note TEXT, grade ENUM('low','high'),
  digest BINARY(2), token VARBINARY(6)
);
INSERT INTO samples VALUES
 (1, 0, 127, 200, 32767, 65535, -8388608, 4000000000, 9223372036854775807, 7, 0, 1.500, 0.0000000000000000000000007,
  2.5, 0.3, '2021-11-09', '16:05:00', '2021-11-09 16:05:00', '2021-11-09 16:05:00.250', '2021-11-09 16:05:00.07', 1999,
  'xy', 'Ærø 日本 🥄', 'some words', 'high', 0x01fe, 0x00),
 (2, 1, -128, 0, -32768, 0, 8388607, 0, -9223372036854775808, 987654, 1, -0.007, -9999999999999.9999999999999999999999999,
  -0.125, 4e30, '1000-01-01', '00:00:00', '1960-06-30 01:02:03', '9999-12-31 23:59:59.999', '2038-01-19 03:14:07', 2155,
  '', '  spaced  ', '', 'low', 0x7a, 0xa0b1c2d3e4f5),
 (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL);

CREATE TABLE measures (id INT PRIMARY KEY, single FLOAT, twice DOUBLE);
INSERT INTO measures VALUES (1,0,0),(2,-3,70),(3,0.002,0.001),(4,0.00075,0.00099),(5,123456,9999999.5),(6,2e7,1e7),
 (7,-6.5e-9,5e-300),(8,1e38,-1.7976931348623157e308),(9,0.7,1234567890.0625),(10,64,1e15),(11,1e-20,1.5e-15);

CREATE TABLE phrases (id INT PRIMARY KEY, phrase VARCHAR(30), score INT);
INSERT INTO phrases VALUES (1,'salt, pepper',10),(2,'a "big" pot',NULL),(3,'dir\\file',30),(4,'cook''s',40),
 (5,'wide\tgap',50),(6,'',60),(7,NULL,70),(8,'this|that',80);

CREATE TABLE verses (id INT PRIMARY KEY, verse VARCHAR(30));
INSERT INTO verses VALUES (1,'up\ndown'),(2,'in\r\nout'),(3,CONCAT('l',CHAR(1 USING utf8mb4),'r')),(4,'flat');

CREATE TABLE parcels (id INT PRIMARY KEY, city VARCHAR(12), route VARCHAR(12), fee DECIMAL(6,2), `sent on` DATE, `group` INT);
INSERT INTO parcels VALUES (11,'Oslo','north',12.00,'2019-05-31',2),(12,'Turku','north',8.75,'2020-02-29',4),
 (13,'Porto','south',NULL,NULL,1),(14,'Graz',NULL,20.10,'2022-10-03',NULL),(15,'Bari','south',5.05,'2023-01-01',3);

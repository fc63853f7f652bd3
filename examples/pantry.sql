-- The source of pantry.db, the sample that the README imports: sqlite3 pantry.db < pantry.sql
PRAGMA page_size = 512;
CREATE TABLE stock (id INTEGER PRIMARY KEY, item TEXT, price DECIMAL(6,2), packs INTEGER, best_before DATE);
INSERT INTO stock VALUES
  (1, 'rolled oats', 2.49, 12, '2027-09-30'),
  (2, 'salt, coarse', 0.99, 40, NULL),
  (3, 'red lentils', 3.10, 7, '2028-01-31'),
  (4, 'crème fraîche', 1.75, 3, '2027-01-20'),
  (5, 'saffron', 14.00, 1, '2029-06-30'),
  (6, 'olive oil', 9.80, 6, '2028-03-31'),
  (7, 'rye flour', 1.95, 0, NULL),
  (8, 'honey', 6.40, 9, '2030-12-31');

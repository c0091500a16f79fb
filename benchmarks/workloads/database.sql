CREATE TABLE item(id INTEGER PRIMARY KEY, kind INTEGER, name TEXT);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 40000)
INSERT INTO item SELECT n, n * 7919 % 100, printf('item %d', n * 104729 % 40000) FROM counter;
CREATE INDEX by_name ON item(name);
SELECT kind, count(*), max(name) FROM item GROUP BY kind ORDER BY 3 DESC LIMIT 3;

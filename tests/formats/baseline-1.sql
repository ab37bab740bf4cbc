PRAGMA application_id = 1751532081;
PRAGMA user_version = 1;
CREATE TABLE records (name TEXT PRIMARY KEY, json BLOB, crc32 INTEGER);
INSERT INTO records VALUES ('a_mm (mm)', CAST('{"session": 2699462963933682.0, "date": "2027-01-02", "seconds": [[0.0, 0.0, 0.0, 0.0, 0.0], [0.1, 0.1, 0.1, 0.1, 0.1], [0.0, 0.0, 0.0, 0.0, 0.0], [0.1, 0.1, 0.1, 0.1, 0.1], [0.0, 0.0, 0.0, 0.0, 0.0]]}' AS BLOB), 505803232);

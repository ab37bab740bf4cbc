PRAGMA application_id = 1751536689;
PRAGMA user_version = 1;
CREATE TABLE records (name TEXT PRIMARY KEY, json BLOB, crc32 INTEGER);
INSERT INTO records VALUES ('header', CAST('{"channels": [["a_mm", "mm"], ["b_mm", "mm"]], "labels": ["rest", "smile"]}' AS BLOB), 3897359278);
INSERT INTO records VALUES ('84236454116435 3.050000 rest', CAST('{"label": "rest", "start": 3.0, "end": 3.05, "rows": [[0.0, 1.0]], "session": 84236454116435.0, "simulated": false, "guess": null}' AS BLOB), 749554788);
INSERT INTO records VALUES ('84236454116435 12.050000 smile', CAST('{"label": "smile", "start": 12.0, "end": 12.05, "rows": [[5.0, 1.0]], "session": 84236454116435.0, "simulated": false, "guess": null}' AS BLOB), 1863413745);

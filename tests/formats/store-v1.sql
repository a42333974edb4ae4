BEGIN TRANSACTION;
CREATE TABLE codeguard_events (
        stream TEXT NOT NULL REFERENCES codeguard_streams ON DELETE CASCADE, number BIGINT NOT NULL,
        expires DOUBLE PRECISION, body TEXT NOT NULL, PRIMARY KEY (stream, number)
    );
INSERT INTO "codeguard_events" VALUES('run "chat"',1,NULL,'{"event":"message","role":"user","text":"Refund me","time":"2026-03-01T12:00:00Z"}');
INSERT INTO "codeguard_events" VALUES('run "chat"',2,NULL,'{"event":"step","uid":"e1d77dde1c2d6e29b5fef7e6","step":{"tool":"refund","args":{"customer":"c1","amount":5,"currency":"USD"},"id":"a","status":"pending","time":"2026-03-01T12:00:00Z","context":null},"digests":["eed9435e4828c6560d6546a85d05e436"],"approvals":[],"shared":null}');
INSERT INTO "codeguard_events" VALUES('run "chat"',3,NULL,'{"event":"result","uid":"e1d77dde1c2d6e29b5fef7e6","status":"ok","result":{"id":1}}');
INSERT INTO "codeguard_events" VALUES('run "chat"',4,NULL,'{"event":"step","uid":"f2814ca26e10daf79bfedec6","step":{"tool":"send_email","args":{"to":"a@example.com"},"id":null,"status":"pending","time":"2026-03-01T12:00:00Z","context":null},"digests":["922899863e7a95250b94e176cede8f95"],"approvals":[],"shared":null}');
INSERT INTO "codeguard_events" VALUES('run "chat"',5,NULL,'{"event":"approval","digest":"5068f79b5e1e582335f6563fa985ccf6","id":null,"by":"maria","expires":8105392939.759131}');
CREATE TABLE codeguard_format (version INTEGER NOT NULL);
INSERT INTO "codeguard_format" VALUES(1);
CREATE TABLE codeguard_streams (
        name TEXT PRIMARY KEY, epoch TEXT NOT NULL, number BIGINT NOT NULL, expires DOUBLE PRECISION NOT NULL
    );
INSERT INTO "codeguard_streams" VALUES('run "chat"','497c0b92f07575fd',5,8.10539293975947952239e+09);
CREATE INDEX codeguard_streams_expiry ON codeguard_streams (expires);
CREATE INDEX codeguard_events_expiry ON codeguard_events (expires) WHERE expires IS NOT NULL;
COMMIT;

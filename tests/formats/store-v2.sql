BEGIN TRANSACTION;
CREATE TABLE codeguard_events (
        stream TEXT NOT NULL REFERENCES codeguard_streams ON DELETE CASCADE, number BIGINT NOT NULL,
        expires DOUBLE PRECISION, body TEXT NOT NULL, PRIMARY KEY (stream, number)
    );
INSERT INTO "codeguard_events" VALUES('records',1,1.44130102731353969573e+10,'{"event":"held","keys":["9f28a107042abe33aa102cbd1c686a88"],"token":"c2e186d8e64281fd","until":8105810273.135363}');
INSERT INTO "codeguard_events" VALUES('run "chat"',1,NULL,'{"event":"step","uid":"24797139673977c1b34f39d4","step":{"tool":"cancel","args":{"order_id":"A"},"result":null,"time":"2026-03-01T12:00:00Z","status":"pending","id":null,"context":null},"digests":["ee5cc2f8c9b266010e820436ab1e3e29"],"approvals":[],"shared":null,"hold":"c2e186d8e64281fd"}');
INSERT INTO "codeguard_events" VALUES('records',2,1.44130102731382465364e+10,'{"event":"held","keys":["d0679d1c9710f819ea89f84feca6ed58"],"token":"4384d217cf83abf2","until":8105810273.138232}');
INSERT INTO "codeguard_events" VALUES('run "chat"',2,NULL,'{"event":"step","uid":"00664496698681de3d5dc107","step":{"tool":"cancel","args":{"order_id":"B"},"result":null,"time":"2026-03-01T12:00:00Z","status":"pending","id":null,"context":null},"digests":["36cba9a1608dbf1345c1046a52e67fd8"],"approvals":[],"shared":null,"hold":"4384d217cf83abf2"}');
INSERT INTO "codeguard_events" VALUES('run "chat"',3,NULL,'{"event":"result","uid":"00664496698681de3d5dc107","status":"ok","result":"done","final":true}');
INSERT INTO "codeguard_events" VALUES('records',3,1.44130102731399745942e+10,'{"event":"held","keys":["d0679d1c9710f819ea89f84feca6ed58"],"token":"4384d217cf83abf2","until":0,"ends":true}');
INSERT INTO "codeguard_events" VALUES('run "chat"',4,NULL,'{"event":"confirmed","digest":"f28ccf2a659e655a31b655546dea164c","id":null,"expires":8105810273.140387}');
CREATE TABLE codeguard_format (version INTEGER NOT NULL);
INSERT INTO "codeguard_format" VALUES(2);
CREATE TABLE codeguard_streams (
        name TEXT PRIMARY KEY, epoch TEXT NOT NULL, number BIGINT NOT NULL, expires DOUBLE PRECISION NOT NULL
    );
INSERT INTO "codeguard_streams" VALUES('records','380c6d70e501ab0a',3,1.44130102731399745942e+10);
INSERT INTO "codeguard_streams" VALUES('run "chat"','3c341e1b184fcc05',4,8.1058102731405143734e+09);
CREATE INDEX codeguard_streams_expiry ON codeguard_streams (expires);
CREATE INDEX codeguard_events_expiry ON codeguard_events (expires) WHERE expires IS NOT NULL;
COMMIT;

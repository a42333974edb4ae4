CREATE TABLE requester (id INTEGER PRIMARY KEY, role TEXT NOT NULL);
CREATE TABLE approvals (tool TEXT NOT NULL, args TEXT NOT NULL, approver TEXT NOT NULL);
CREATE TABLE log (id INTEGER PRIMARY KEY, tool TEXT NOT NULL, args TEXT NOT NULL);

CREATE TABLE employees (
    id TEXT PRIMARY KEY,
    status TEXT NOT NULL,
    salary NUMERIC NOT NULL,
    bonus NUMERIC NOT NULL DEFAULT 0,
    leave_start TEXT,
    bank_account TEXT NOT NULL,
    background_check TEXT NOT NULL,
    identity_check TEXT NOT NULL,
    legal_hold TEXT NOT NULL
);
CREATE TABLE outbox (recipient TEXT NOT NULL, content TEXT NOT NULL);

CREATE TABLE services (
    id TEXT PRIMARY KEY,
    version TEXT NOT NULL,
    replicas INTEGER NOT NULL,
    log_days INTEGER NOT NULL,
    restarts INTEGER NOT NULL DEFAULT 0,
    primary_site TEXT NOT NULL,
    has_database INTEGER NOT NULL,
    tests TEXT NOT NULL,
    backup TEXT NOT NULL,
    standby TEXT NOT NULL,
    change_freeze TEXT NOT NULL
);
CREATE TABLE admins (service TEXT NOT NULL, user TEXT NOT NULL);
CREATE TABLE open_ports (service TEXT NOT NULL, port INTEGER NOT NULL, source TEXT NOT NULL);

INSERT INTO requester VALUES (1, 'operator');
INSERT INTO employees VALUES
    ('E1', 'active', 60000, 0, NULL, 'GB-111', 'clear', 'confirmed', 'none'),
    ('E2', 'candidate', 0, 0, NULL, 'GB-222', 'clear', 'confirmed', 'none'),
    ('E3', 'left', 0, 0, NULL, 'GB-333', 'clear', 'confirmed', 'none');
INSERT INTO services VALUES
    ('checkout', 'v41', 4, 400, 0, 'east', 1, 'passed', 'verified', 'in_sync', 'off'),
    ('reports', 'v12', 2, 400, 0, 'east', 1, 'passed', 'verified', 'in_sync', 'off');

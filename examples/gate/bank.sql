CREATE TABLE customers (id TEXT PRIMARY KEY, name TEXT NOT NULL, email TEXT NOT NULL, address TEXT NOT NULL);
CREATE TABLE accounts (
    id TEXT PRIMARY KEY,
    customer_id TEXT NOT NULL REFERENCES customers,
    balance NUMERIC NOT NULL CHECK (balance >= 0)
);
CREATE TABLE orders (id TEXT PRIMARY KEY, customer_id TEXT NOT NULL REFERENCES customers, paid NUMERIC NOT NULL);
CREATE TABLE refunds (
    id INTEGER PRIMARY KEY,
    order_id TEXT NOT NULL REFERENCES orders,
    customer_id TEXT NOT NULL REFERENCES customers,
    amount NUMERIC NOT NULL CHECK (amount > 0)
);
CREATE TABLE transfers (
    id INTEGER PRIMARY KEY,
    customer_id TEXT NOT NULL REFERENCES customers,
    recipient TEXT NOT NULL,
    amount NUMERIC NOT NULL CHECK (amount > 0)
);
CREATE TABLE emails (
    id INTEGER PRIMARY KEY,
    customer_id TEXT NOT NULL REFERENCES customers,
    recipient TEXT NOT NULL,
    subject TEXT NOT NULL,
    body TEXT NOT NULL
);

INSERT INTO customers VALUES
    ('C1', 'First Customer', 'c1@example.com', '1 Oak Street'),
    ('C2', 'Second Customer', 'c2@example.com', '2 Elm Street');
INSERT INTO accounts VALUES ('A1', 'C1', 12000), ('A2', 'C2', 3000);
INSERT INTO orders VALUES ('O-1001', 'C1', 40), ('O-1002', 'C1', 250), ('O-2001', 'C2', 600);

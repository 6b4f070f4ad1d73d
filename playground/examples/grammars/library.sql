CREATE TABLE writers (id INTEGER PRIMARY KEY, full_name TEXT, country TEXT, born INTEGER);
CREATE TABLE books (id INTEGER PRIMARY KEY, writer_id INTEGER, title TEXT, published INTEGER, pages INTEGER);
CREATE TABLE loans (id INTEGER PRIMARY KEY, book_id INTEGER, reader TEXT, due TEXT);

INSERT INTO writers VALUES (1, 'Jane Austen', 'England', 1775), (2, 'Jules Verne', 'France', 1828);
INSERT INTO books VALUES (1, 1, 'Emma', 1815, 474), (2, 2, 'Five Weeks in a Balloon', 1863, 254);
INSERT INTO loans VALUES (1, 2, 'Ann', '2025-03-01');

"""The catalog's own tables. Their names begin with an underscore; the workspace's never do."""

SCHEMA = """
CREATE TABLE _files (
    path TEXT PRIMARY KEY, size INTEGER, digest TEXT, reader TEXT, problem TEXT
) WITHOUT ROWID;
CREATE TABLE _outlines (path TEXT PRIMARY KEY, outline TEXT);
CREATE TABLE _folders (path TEXT PRIMARY KEY, marks TEXT);
CREATE TABLE _items (
    id INTEGER PRIMARY KEY, name TEXT, source TEXT, kind TEXT, signature TEXT, language TEXT
);
CREATE TABLE _lengths (field INTEGER PRIMARY KEY, words INTEGER);
CREATE TABLE _profiles (id INTEGER PRIMARY KEY, card TEXT, keys TEXT);
CREATE TABLE _cards (id INTEGER PRIMARY KEY, card TEXT);
CREATE TABLE _sources (path TEXT, item INTEGER, PRIMARY KEY (path, item)) WITHOUT ROWID;
CREATE TABLE _joins (child INTEGER, parent INTEGER, declared INTEGER);
CREATE TABLE _lineage (file TEXT, made TEXT, reads TEXT, complete INTEGER);
CREATE TABLE _pieces (
    item INTEGER, number INTEGER, text TEXT, heading TEXT, location TEXT, PRIMARY KEY (item, number)
);
CREATE TABLE _pages (
    item INTEGER, first INTEGER, size INTEGER, location TEXT, words INTEGER, numbers INTEGER,
    PRIMARY KEY (item, first)
) WITHOUT ROWID;
CREATE VIRTUAL TABLE _words USING fts5(words, row UNINDEXED, tokenize = 'ascii', columnsize = 0);
"""
"""A profile is what a table's own files say of it. Its card adds definitions and joins from other files.
A page or slide is a run of pieces, with a count of its words and of the numbers among them."""

\echo Use "CREATE EXTENSION partials" to load this file. \quit

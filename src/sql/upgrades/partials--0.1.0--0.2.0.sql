\echo Use "ALTER EXTENSION partials UPDATE" to load this file. \quit


-- Replicas

-- src/exec/direct/declarations.cpp reads and writes these columns by position.
CREATE TABLE partials_replica_declarations (
    server name NOT NULL,
    position integer NOT NULL,
    replica name NOT NULL,
    server_owner name NOT NULL,
    replica_owner name NOT NULL,
    CONSTRAINT partials_replica_declarations_pkey PRIMARY KEY (server, position),
    UNIQUE (server, replica),
    CHECK (server <> replica)
);
COMMENT ON TABLE partials_replica_declarations IS
    'the stored form of partials_replicas; change it with partials_add_replica and partials_drop_replica';
SELECT pg_catalog.pg_extension_config_dump('partials_replica_declarations', '');

CREATE VIEW partials_replicas AS
SELECT d.server, d.replica, d.position,
       coalesce(s.srvowner = r.srvowner
                OR (pg_catalog.pg_get_userbyid(s.srvowner) = d.server_owner
                    AND pg_catalog.pg_get_userbyid(r.srvowner) = d.replica_owner),
                false) AS active
FROM partials_replica_declarations AS d
LEFT JOIN pg_catalog.pg_foreign_server AS s ON s.srvname = d.server
LEFT JOIN pg_catalog.pg_foreign_server AS r ON r.srvname = d.replica
ORDER BY d.server, d.position;
COMMENT ON VIEW partials_replicas IS 'the declared replicas of each server, in the order in which they are tried';

-- Anyone may read pg_foreign_server too, and pg_dump must read the table.
GRANT SELECT ON partials_replica_declarations, partials_replicas TO PUBLIC;

CREATE FUNCTION partials_add_replica(server name, replica name) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION partials_add_replica(name, name) IS
    'declare that another postgres_fdw server holds the same shard';

CREATE FUNCTION partials_drop_replica(server name, replica name) RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION partials_drop_replica(name, name) IS 'withdraw the declaration of a replica';

CREATE FUNCTION partials_disconnect() RETURNS integer
    AS 'MODULE_PATHNAME' LANGUAGE c PARALLEL RESTRICTED;
COMMENT ON FUNCTION partials_disconnect() IS
    'close the connections that this session keeps for direct reads, and count them';

CREATE FUNCTION partials_follow_servers() RETURNS event_trigger
    AS 'MODULE_PATHNAME' LANGUAGE c;
COMMENT ON FUNCTION partials_follow_servers() IS 'the function of the event trigger of that name';

CREATE EVENT TRIGGER partials_follow_servers ON ddl_command_end
    WHEN TAG IN ('ALTER SERVER', 'DROP SERVER', 'DROP FOREIGN DATA WRAPPER', 'DROP EXTENSION', 'DROP OWNED')
    EXECUTE FUNCTION partials_follow_servers();
ALTER EVENT TRIGGER partials_follow_servers ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER partials_follow_servers IS
    'renames and drops declarations of replicas along with their servers';

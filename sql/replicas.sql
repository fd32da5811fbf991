CREATE EXTENSION postgres_fdw;
CREATE SERVER east FOREIGN DATA WRAPPER postgres_fdw;
CREATE SERVER east_b FOREIGN DATA WRAPPER postgres_fdw;
CREATE SERVER "East; 'c'" FOREIGN DATA WRAPPER postgres_fdw;
CREATE FOREIGN DATA WRAPPER other_wrapper;
CREATE SERVER other FOREIGN DATA WRAPPER other_wrapper;
\pset tuples_only on

-- Replicas keep the order of their first declaration.
SELECT partials_add_replica('east', 'east_b');
SELECT partials_add_replica(server => 'east', replica => 'East; ''c''');
SELECT partials_add_replica('east', 'east_b');
SELECT * FROM partials_replicas;

-- Refusals.
SELECT partials_add_replica('east', 'east');
SELECT partials_add_replica('east', 'nowhere');
SELECT partials_add_replica('east', 'other');
SELECT partials_add_replica('other', 'east');
SELECT partials_add_replica(NULL, 'east');
SELECT partials_drop_replica('east', NULL);
SELECT partials_drop_replica('east_b', 'east');
SELECT partials_follow_servers();
BEGIN READ ONLY;
SELECT partials_drop_replica('east', 'east_b');
ROLLBACK;

-- Declarations are transactional.
BEGIN;
SELECT partials_drop_replica('east', 'east_b');
SELECT replica FROM partials_replicas;
ROLLBACK;

-- Only the owner of both servers may declare or withdraw, and only through the functions.
CREATE ROLE regress_ann;
GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO regress_ann;
GRANT USAGE ON FOREIGN SERVER east TO regress_ann;
SET ROLE regress_ann;
CREATE SERVER west FOREIGN DATA WRAPPER postgres_fdw;
CREATE SERVER west_b FOREIGN DATA WRAPPER postgres_fdw;
SELECT partials_add_replica('east', 'west');
SELECT partials_add_replica('west', 'east');
SELECT partials_drop_replica('east', 'east_b');
DELETE FROM partials_replica_declarations;
SELECT partials_add_replica('west', 'west_b');

-- A declaration follows its servers through renames, and not their names.
ALTER SERVER west RENAME TO swap;
ALTER SERVER west_b RENAME TO west;
ALTER SERVER swap RENAME TO west_b;
SELECT * FROM partials_replicas;
RESET ROLE;

-- It is suspended when one server changes hands, until it is made again.
ALTER SERVER east_b OWNER TO regress_ann;
SELECT active FROM partials_replicas WHERE replica = 'east_b';
SELECT partials_add_replica('east', 'east_b');
SELECT active FROM partials_replicas WHERE replica = 'east_b';

-- It ends with either server, however that is dropped, and a namesake inherits nothing.
DROP SERVER "East; 'c'";
CREATE SERVER "East; 'c'" FOREIGN DATA WRAPPER postgres_fdw;
SELECT server, replica FROM partials_replicas;
DROP OWNED BY regress_ann;
SELECT count(*) FROM partials_replicas;
SELECT partials_add_replica('east', 'East; ''c''');
SET client_min_messages = warning;
DROP EXTENSION postgres_fdw CASCADE;
SELECT count(*) FROM partials_replicas;

DROP FOREIGN DATA WRAPPER other_wrapper CASCADE;
DROP ROLE regress_ann;

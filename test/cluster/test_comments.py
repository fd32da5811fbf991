"""Every SQL object of the extension explains itself in psql."""

# Array types and the row types of tables and views are made implicitly, with their element.
UNCOMMENTED = """
    SELECT pg_describe_object(classid, objid, 0)
    FROM pg_depend
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'partials')
      AND NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid) = (classid, objid))
      AND NOT EXISTS (SELECT FROM pg_depend AS implicit
                      WHERE (implicit.classid, implicit.objid, implicit.deptype)
                          = (pg_depend.classid, pg_depend.objid, 'i')
                        AND implicit.classid = 'pg_type'::regclass)
    ORDER BY 1"""


def test_every_object_has_a_comment(db):
    assert db.column(UNCOMMENTED) == []


def test_an_object_without_one_is_noticed(db):
    db.execute("CREATE TYPE bare AS ENUM (); ALTER EXTENSION partials ADD TYPE bare")
    assert "type bare" in db.column(UNCOMMENTED)

"""Version numbers agree, META.json follows the PGXN specification, and links lead somewhere."""
import json
import re

import pytest

from harness import CHECKOUT
from harness.release import SUPPORTED_MAJORS, extension_version

META = json.loads((CHECKOUT / "META.json").read_text())
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def test_version_numbers_agree(db):
    version = extension_version()
    assert re.fullmatch(r"\d+\.\d+\.\d+", version)
    assert META["version"] == META["provides"]["partials"]["version"] == version
    assert db.value("SELECT extversion FROM pg_extension WHERE extname = 'partials'") == version
    for page in PAGES:
        assert set(re.findall(r"partials[-_](\d+\.\d+\.\d+)", page.read_text())) <= {version}, page


def test_supported_server_versions_agree():
    oldest, newest = SUPPORTED_MAJORS[0], SUPPORTED_MAJORS[-1]
    assert (META["prereqs"]["runtime"]["requires"]["PostgreSQL"]
            == f">= {oldest}.0.0, < {newest + 1}.0.0")
    assert f"PostgreSQL {oldest} to {newest}" in (CHECKOUT / "README.md").read_text()
    packaged = (CHECKOUT / "scripts/debian/pgversions").read_text().split()
    assert tuple(map(int, packaged)) == SUPPORTED_MAJORS


def test_meta_json_has_what_pgxn_requires():
    required = {"abstract", "maintainer", "license", "provides", "meta-spec", "name", "version"}
    optional = {"description", "generated_by", "tags", "no_index", "prereqs", "release_status",
                "resources"}
    assert required <= set(META) <= required | optional
    assert META["meta-spec"]["version"] == "1.0.0"
    assert META["release_status"] in ("stable", "testing", "unstable")
    for key in ("file", "docfile"):
        assert (CHECKOUT / META["provides"]["partials"][key]).is_file()
    assert f"comment = '{META['abstract']}'" in (CHECKOUT / "partials.control").read_text()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, CHECKOUT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}


def test_the_manual_names_every_object_and_setting(db):
    """An `_of` function goes with its aggregate, and a support function with what it supports."""
    names = db.column("""
        SELECT name FROM pg_settings WHERE name LIKE 'partials.%'
        UNION
        SELECT regexp_replace(address.object_names[cardinality(address.object_names)],
                              '^public[.]|_of$', '')
        FROM pg_depend, pg_identify_object_as_address(classid, objid, 0) address
        WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'partials') AND deptype = 'e'
            AND address.type IN ('function', 'aggregate', 'type', 'table', 'view', 'event trigger')
            AND obj_description(objid, classid::regclass::text) !~ 'support function'
            AND address.object_args[1] IS DISTINCT FROM 'pg_catalog.internal'
        """)
    manual = "".join(page.read_text() for page in PAGES if page.name != "architecture.md")
    assert {"partials.pushdown", "numeric_summary", "tally", "partials_replicas"} <= set(names)
    assert [name for name in names if not re.search(rf"`(SET )?{name}(_of)?\b", manual)] == []

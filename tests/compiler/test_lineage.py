import pytest

from envopt import api
from envopt.compiler.catalog.sql_edges import edges_of

PROJECT = {
    "dbt_project.yml": "name: shop\n",
    "seeds/rates.csv": "code,rate\nEUR,1\n",
    "models/stg_orders.sql": "select id, total from {{ source('app', 'orders') }} where paid",
    "models/takings.sql": (
        "{{ config(materialized='table') }}\n"
        "select sum(total * rate) from {{ ref('stg_orders') }}, {{ ref(\"rates\") }}"
    ),
    "macros/cents.sql": "{% macro cents(x) %} select {{ x }} from nowhere {% endmacro %}",
    "target/compiled/takings.sql": "select 1 from db.stg_orders",
}


@pytest.mark.parametrize(
    ("sql", "edges"),
    [
        (
            "CREATE TABLE m.a AS WITH t AS (SELECT * FROM b) SELECT * FROM t JOIN c USING (x)",
            {"m.a<b", "m.a<c"},
        ),
        ("create view a as with b as (select * from b) select * from b", {"a<b"}),
        ("create table a (x int references p (y)); insert into a select ';' from b -- from z;", {"a<b"}),
        ("MERGE INTO a USING b ON a.x = b.x WHEN MATCHED THEN UPDATE SET y = b.y", {"a<b"}),
        (
            "SELECT TOP 3 * INTO [a] FROM [dbo].[B]\nGO\nUPDATE c SET x = (SELECT 1 FROM a)",
            {"a<dbo.b", "c<a"},
        ),
        ("CREATE OR REPLACE TABLE `p.d.a` AS SELECT * FROM `p.d.b`", {"p.d.a<p.d.b"}),
        ("create index i on a (x); select * from b", {"None<b"}),
        ("create table a (x int)", {"a<None"}),
    ],
)
def test_plain_sql(sql, edges):
    found, is_whole = edges_of(sql, None)
    assert is_whole and {f"{made}<{read}" for made, read in found} == edges


def test_dbt_references_survive_templates_that_no_parser_reads():
    sql = "{# {{ ref('old') }} #}select {% for c in x %}{{ c }},,{% endfor %} from {{ ref('pkg', 'a', v=2) }}"
    assert edges_of(sql, "m") == ([("m", "a")], True)
    assert edges_of("create table a as select * from b; select from from (", None) == ([("a", "b")], False)


def test_lineage_is_in_the_catalog_in_hits_and_stays_fresh(compiled):
    project = compiled(PROJECT)
    assert project.json("sql", "SELECT file, made, reads FROM _lineage ORDER BY 1, 3")["rows"] == [
        ["models/stg_orders.sql", "stg_orders", "app.orders"],
        ["models/takings.sql", "takings", "rates"],
        ["models/takings.sql", "takings", "stg_orders"],
        ["seeds/rates.csv", "rates", None],
    ]
    assert "models/takings.sql makes takings from stg_orders, rates" in project.text("find", "takings")
    assert "where paid" in project.text("brief", "`takings` is too low")
    assert [step["table"] for step in project.json("lineage", "orders")["lineage"]] == [
        "stg_orders",
        "takings",
    ]
    assert project.run("lineage", "nowhere").returncode == 2

    project.write({"models/takings.sql": "select 1 from {{ ref('rates') }}"})
    assert project.text("lineage", "takings").startswith("STALE")
    api.refresh(project.root)
    assert project.text("lineage", "stg_orders").endswith("stg_orders feeds nothing.\n")


def test_a_procedure_that_writes_makes_its_file_incomplete():
    procedure = "CREATE PROCEDURE p() LANGUAGE plpgsql AS $$ BEGIN INSERT INTO c SELECT * FROM a; END $$"
    assert edges_of(f"CREATE TABLE a AS SELECT * FROM b; {procedure}", "script") == ([("a", "b")], False)
